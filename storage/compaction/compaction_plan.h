#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "storage/log/recovery_point.h"
#include "storage/options.h"

// What to compact, by Kafka's rules. No I/O and no clock.

namespace millrace {

struct SealedSegment {
  Offset base;
  Offset end;
  uint64_t bytes = 0;
  size_t index_entries = 0;
  Timestamp first_time;  ///< Of its first batch.
  Timestamp latest_time;
};

/// How many of `segments`, from the first, a round is to cover; 0 if none is due. They are a log's
/// sealed and committed ones, from its start.
size_t segments_to_clean(std::span<const SealedSegment> segments, const LogHistory& history,
                         const CompactionRules& rules, Timestamp now);

/// How many of `segments`, from the first, fit in one segment even if nothing is removed.
size_t segments_to_merge(std::span<const SealedSegment> segments, uint64_t segment_bytes);

}  // namespace millrace
