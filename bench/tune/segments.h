#pragma once

#include "bench/tune/evidence.h"

// Trying a segment size, and what it costs beyond speed.

namespace millrace::bench {

/// Makes `trial` one in which full segments roll and are deleted from its first seconds on.
///
/// Left alone, a partition could take hours to fill a segment. So the busiest ones get a head start
/// that leaves them just short of rolling, at staggered times, as often as a topic that stores
/// `bytes_per_s` rolls in the long run, and at least once.
Trial rolling_trial(Trial trial, uint64_t segment_bytes, double bytes_per_s);

/// What a log would show in the long run. A trial that deletes more than it writes has had more
/// than its share of deleting, so it is mixed in the right proportion with the `quiet` figures,
/// whose latencies are spread like those of a `plain` run.
Outcome long_run_outcome(const RunReport& rolling, const RunReport& plain, const Outcome& quiet,
                         uint64_t segment_bytes);

Outcome outcome_of(const RunReport& run);

/// Of one replica of each partition, from a run on a broker of our own.
double stored_bytes_per_s(const RunReport& run);

/// On one node that holds a replica of every partition.
struct SegmentCost {
  double rolls_per_hour = 0;
  uint64_t open_files = 0;  ///< While readers are busy in every segment that is kept.
  double worst_disk_bytes = 0;
};

/// What the costs take to be kept: retention.bytes if that is set, and otherwise the bytes of
/// retention.ms or of an hour, whichever is less.
double retained_bytes(const Space& space, double bytes_per_s);

SegmentCost cost_of(const Space& space, uint64_t segment_bytes, double bytes_per_s);

}  // namespace millrace::bench
