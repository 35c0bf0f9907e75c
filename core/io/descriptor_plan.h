#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <cstddef>

#include "core/base/bytes.h"

namespace millrace {

/// What a shard keeps to splice through. An ordinary user gets 64 MiB of pipes in all. Beyond that
/// new ones are small, but work.
constexpr size_t kPipeBytes = kMiB;
constexpr size_t kIdlePipesMax = 4;

/// How a node shares out the process's limit on open files.
struct DescriptorPlan {
  static DescriptorPlan for_shards(size_t shard_count) {
    // For journals, rings, listeners, and files that are open for a moment.
    constexpr size_t kNodeReserve = 32;
    constexpr size_t kShardReserve = 16;
    constexpr size_t kConnectionsMin = 8;
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    const size_t sixteenth = limit.rlim_cur / 16;
    const size_t reserve = kNodeReserve + kShardReserve * shard_count;
    return {.segments = 6 * sixteenth,
            .pipes_per_shard = std::max<size_t>(sixteenth / 2 / shard_count, 1),
            .connections = std::max(9 * sixteenth, reserve + kConnectionsMin) - reserve};
  }

  size_t segments;
  size_t pipes_per_shard;
  size_t connections;
};

/// The usual soft limit, 1,024, is there for select(). If raising it fails, we live within it.
inline void raise_open_file_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
}

}  // namespace millrace
