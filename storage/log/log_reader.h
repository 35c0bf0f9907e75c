#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "core/io/extent.h"
#include "storage/log/log_state.h"

namespace millrace {

struct ReadRange {
  Offset from;
  LogPoint limit;  ///< Not past the committed end.
  size_t bytes_max = 0;
  bool at_least_one = false;  ///< Take the first batch even if it exceeds `bytes_max`.
};

struct ReadOutcome {
  size_t bytes = 0;
  bool reached_limit = false;
};

/// Finds batches in one log. Any number of calls may be in progress.
class LogReader {
 public:
  explicit LogReader(LogState& log) : log_(log) {}

  /// Adds whole batches of one segment to `out`, from the first that ends at or after `range.from`,
  /// which must lie in the log and before the limit.
  Task<Result<ReadOutcome>> read(ReadRange range, std::vector<Extent>& out);

  /// The first batch before `limit` that has a record at or after `time`; empty if there is none.
  Task<Result<Buffer>> batch_reaching(Timestamp time, LogPoint limit);

  /// The largest time before `limit`.
  Task<Result<Timestamp>> latest_time(LogPoint limit);

 private:
  /// Where a read ended, which spares a sequential reader the index.
  struct Cursor {
    Offset offset = kNoOffset;
    Offset segment;
    uint64_t position = 0;
  };

  [[nodiscard]] size_t slot_holding(Offset offset) const;
  Task<Result<Segment*>> open(size_t slot);
  Task<Result<uint64_t>> find_start(Segment& segment, Offset offset, uint64_t end);
  Task<Result<Segment::Found>> find_stop(Segment& segment, uint64_t start, uint64_t end,
                                         const ReadRange& range);

  LogState& log_;
  std::array<Cursor, 4> cursors_;
  size_t next_cursor_ = 0;
};

}  // namespace millrace
