#pragma once

#include <random>
#include <vector>

#include "bench/load/workload.h"
#include "core/base/ids.h"

namespace millrace::bench {

/// A batch of the workload's shape and codec, with incompressible values.
std::vector<std::byte> random_batch(const Workload& workload, Timestamp timestamp,
                                    std::mt19937_64& random);

/// Ends the last value of a whole batch with `time`. Needs Workload::measures_end_to_end().
void stamp_sent_at(MutableBytes batch, Instant time);
Instant sent_at(Bytes batch);

/// The same, from that value.
Instant sent_at_of_value(Bytes value);

}  // namespace millrace::bench
