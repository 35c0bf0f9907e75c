#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "core/io/extent.h"
#include "storage/log/backlog.h"
#include "storage/log/log_state.h"

namespace millrace {

struct ReadRange {
  Offset from;
  LogPoint limit;  ///< Past the high watermark nothing is spliced.
  size_t bytes_max = 0;
  bool at_least_one = false;   ///< Take the first batch even if it exceeds `bytes_max`.
  Offset until = kLastOffset;  ///< Above `from`. Only the first batch may begin at or after it.
  /// Whether to yield nothing, despite `at_least_one`, while other readers' copies leave no memory.
  bool deferrable = false;
};

struct ReadOutcome {
  size_t bytes = 0;
  bool reached_limit = false;
  Offset next;  ///< Where the log goes on after these batches.
};

/// Finds batches in one log. Any number of calls may be in progress.
///
/// A call that overlaps a change to the segments fails with kConflict, having done nothing. The
/// caller awaits settled(), looks at the log's start and limit afresh, and tries again.
class LogReader {
 public:
  LogReader(LogState& log, Backlog& backlog) : log_(log), backlog_(backlog) {}

  Task<> settled();

  /// Adds whole batches of one segment to `out`, from the first that ends at or after `range.from`,
  /// which must lie in the log and before the limit.
  Task<Result<ReadOutcome>> read(ReadRange range, std::vector<Extent>& out);

  /// The boundary before the batch that holds `offset`, which is between the log's start and end.
  /// Its latest time costs a search, and is left out unless asked for.
  Task<Result<LogPoint>> point_at(Offset offset, bool with_time);

  /// The first batch between `from` and `limit` that reaches `time`; empty if there is none.
  Task<Result<Buffer>> batch_reaching(Timestamp time, Offset from, LogPoint limit);

  /// The largest time between the log's start and `limit`.
  Task<Result<Timestamp>> latest_time(LogPoint limit);

  /// Has the scrub look at the segment that holds `offset`, at once.
  void suspect(Offset offset) { backlog_.suspect(log_.spec.id, log_.segments.holding(offset)); }

 private:
  /// Where a read ended, which spares a sequential reader the index.
  struct Cursor {
    Offset offset = kNoOffset;
    Offset segment;
    uint64_t position = 0;
    uint64_t layout = 0;
  };

  /// Runs `work` on one segment, unless the layout changes meanwhile.
  template <class T, class Work>
  Task<Result<T>> with_segment(Offset base, const Work& work);

  /// None if compaction has left nothing of the range in this segment.
  Task<Result<std::optional<ReadOutcome>>> read_from(Segment& segment, const ReadRange& range,
                                                     std::vector<Extent>& out);
  Task<Result<LogPoint>> point_in(Segment& segment, Offset offset, bool with_time);
  Task<Result<uint64_t>> find_start(Segment& segment, uint64_t end, const ReadRange& range);

  /// Where the log goes on from a batch's position, or from the segment's end.
  [[nodiscard]] Offset offset_at(const Segment::Found& place, Segment& segment,
                                 const LogPoint& limit) const;

  LogState& log_;
  Backlog& backlog_;
  std::array<Cursor, 4> cursors_;
  size_t next_cursor_ = 0;
};

}  // namespace millrace
