#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "core/base/logger.h"
#include "core/base/result.h"
#include "core/base/time.h"
#include "core/io/runtime.h"

namespace millrace {

class Settings;

struct RuntimeOptions {
  static RuntimeOptions from(const Settings& settings);

  std::vector<int> cpus;    ///< Shard i is pinned to cpus[i mod size]. Empty means allowed_cpus().
  size_t shard_count = 0;   ///< 0 means one for each of the CPUs.
  size_t memory_bytes = 0;  ///< Split evenly. 0 means kDefaultShardMemoryBytes for each shard.
  Duration spin{0};         ///< How long a shard with nothing to do polls before it sleeps.
};

constexpr size_t kDefaultShardMemoryBytes = 512 * kMiB;
constexpr size_t kShardMemoryBytesMin = 8 * kMiB;

/// The CPUs that the calling thread may run on.
std::vector<int> allowed_cpus();

/// Starts one pinned thread with one io_uring for each shard. `logger` must outlive the result.
Result<std::unique_ptr<Runtime>> start_uring_runtime(RuntimeOptions options, const Logger& logger);

}  // namespace millrace
