#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace millrace::bench {

/// One shard's counters, by their names in core/base/metrics.h.
using ShardCounters = std::map<std::string, uint64_t, std::less<>>;

}  // namespace millrace::bench
