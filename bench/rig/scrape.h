#pragma once

#include <vector>

#include "bench/load/shard_counters.h"
#include "core/io/network.h"

namespace millrace::bench {

/// Each shard's counters from a node's /metrics. Empty if it does not answer.
std::vector<ShardCounters> scrape(const Endpoint& metrics);

}  // namespace millrace::bench
