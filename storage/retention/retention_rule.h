#pragma once

#include <cstdint>

#include "core/base/ids.h"
#include "storage/options.h"

namespace millrace {

/// The oldest segment of a log, and the log around it.
struct OldestSegment {
  Offset end;  ///< The base of its successor, or the end of the log.
  bool is_active = false;
  uint64_t bytes = 0;
  Timestamp latest_time;  ///< Of its records, or else of its file.

  uint64_t log_bytes = 0;
  Offset log_start;
  Offset high_watermark;
};

/// Kafka's rule: segments go whole and oldest first, the active one too. So a log keeps at least
/// `limits.bytes`, and a record stays until the youngest in its segment is older than the limit.
constexpr bool is_expired(const OldestSegment& segment, const RetentionLimits& limits,
                          Timestamp now) {
  if (segment.end > segment.high_watermark || (segment.is_active && segment.bytes == 0)) {
    return false;
  }
  const bool before_start = segment.end <= segment.log_start;
  const bool surplus =
      limits.bytes >= 0 && segment.log_bytes - segment.bytes >= static_cast<uint64_t>(limits.bytes);
  const bool too_old = limits.age_ms >= 0 && now.value - segment.latest_time.value > limits.age_ms;
  return before_start || surplus || too_old;
}

}  // namespace millrace
