#include "storage/compaction/compaction_plan.h"

namespace millrace {

size_t segments_to_clean(std::span<const SealedSegment> segments, const LogHistory& history,
                         const CompactionRules& rules, Timestamp now) {
  size_t count = 0;
  uint64_t bytes = 0;
  uint64_t dirty_bytes = 0;
  bool overdue = false;
  for (const SealedSegment& segment : segments) {
    if (segment.end > history.cleaned_end) {
      if (rules.lag_min_ms > 0 && now.value - segment.latest_time.value < rules.lag_min_ms) {
        break;
      }
      dirty_bytes += segment.bytes;
      overdue = overdue || (segment.first_time.value >= 0 &&
                            now.value - segment.first_time.value > rules.lag_max_ms);
    }
    bytes += segment.bytes;
    ++count;
  }
  const bool dirty_enough =
      static_cast<double>(dirty_bytes) > rules.dirty_ratio_min * static_cast<double>(bytes);
  return dirty_enough || overdue || now >= history.tombstones_due ? count : 0;
}

size_t segments_to_merge(std::span<const SealedSegment> segments, uint64_t segment_bytes) {
  size_t count = 0;
  uint64_t bytes = 0;
  size_t index_entries = 0;
  for (const SealedSegment& segment : segments) {
    bytes += segment.bytes;
    index_entries += segment.index_entries;
    const bool fits = bytes <= segment_bytes && index_entries <= SegmentIndex::kEntriesMax &&
                      segment.end - segments.front().base <= INT32_MAX;
    if (count > 0 && !fits) {
      break;
    }
    ++count;
  }
  return count;
}

}  // namespace millrace
