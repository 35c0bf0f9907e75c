#pragma once

#include <memory>
#include <optional>

#include "storage/log/log_state.h"

namespace millrace {

struct SegmentTask {
  Offset base;  ///< That of the log's recovery point, or a later one.
  std::optional<Offset> next;
  BatchOrder order;
  bool has_indexes = false;
};

/// Moves the log's end over the segment's intact batches. The last segment is cut there and synced,
/// and what was cut is kept unless it is all zeros. kCorrupt, with the file unchanged, for damage.
Task<Result<std::shared_ptr<Segment>>> recover_segment(LogState& log, SegmentTask task);

}  // namespace millrace
