#include "storage/recovery/recovery_table.h"

#include <algorithm>

namespace millrace {

DirectoryVerdict judge_directory(const PartitionContents& found, Uuid topic,
                                 const RecoveryPoint& point) {
  using enum DirectoryVerdict;
  const bool held_records = point.synced.offset > Offset{0} || point.mark.position > 0;
  if (found.segments.empty()) {
    return held_records ? kSegmentsMissing : kCreate;
  }
  if (found.topic != topic) {
    return held_records || !found.topic ? kUnidentified : kSetAsideAndCreate;
  }
  if (!point.synced.known()) {
    return kRecover;
  }
  const auto has = [&](Offset base) { return std::ranges::binary_search(found.segments, base); };
  const bool whole = found.segments.front() <= point.history.start && has(point.synced.segment) &&
                     (point.mark.segment < point.synced.segment || has(point.mark.segment));
  return whole ? kRecover : kSegmentsMissing;
}

TailVerdict judge_tail(const SegmentScan& scan) {
  using enum TailVerdict;
  if (std::min(scan.intact_end.position, scan.file_size) < scan.durable_size) {
    return kShortOfDurable;
  }
  const bool ends_there = scan.intact_end.position == scan.file_size;
  if (scan.next_segment.value_or(scan.log_start) <= scan.log_start) {  // The last, or all deleted.
    return ends_there ? kWhole : kCut;
  }
  return ends_there && scan.order.may_follow(scan.intact_end.offset, *scan.next_segment)
             ? kWhole
             : kShortOfSuccessor;
}

}  // namespace millrace
