#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "core/base/logger.h"
#include "core/base/result.h"
#include "core/base/time.h"
#include "core/io/runtime.h"

namespace millrace {

class Settings;

enum class IoPoll {
  kOff,
  /// A kernel thread for each shard takes its submissions, on one of the CPUs that no shard has.
  /// Without any, it shares the CPU of the next shard.
  kSubmissions,
  /// Shards poll for the completions of direct reads and writes.
  kCompletions,
};

struct RuntimeOptions {
  static RuntimeOptions from(const Settings& settings);

  std::vector<int> cpus;    ///< Shard i is pinned to cpus[i mod size]. Empty means allowed_cpus().
  size_t shard_count = 0;   ///< 0 means one for each of the CPUs.
  size_t memory_bytes = 0;  ///< Split evenly. 0 means kDefaultShardMemoryBytes for each shard.
  Duration spin{0};         ///< How long a shard with nothing to do polls before it sleeps.
  size_t io_depth = 0;  ///< Reads and writes in flight, for a shard and a drive. 0 means no limit.
  IoPoll io_poll = IoPoll::kOff;
  /// With IoPoll::kCompletions, the start is refused unless all of these can be polled.
  std::vector<std::string> directories;
};

constexpr size_t kDefaultShardMemoryBytes = 512 * kMiB;
constexpr size_t kShardMemoryBytesMin = 8 * kMiB;

/// The CPUs that the calling thread may run on.
std::vector<int> allowed_cpus();

/// Starts one pinned thread with one io_uring for each shard. `logger` must outlive the result.
Result<std::unique_ptr<Runtime>> start_uring_runtime(RuntimeOptions options, const Logger& logger);

// These try what a runtime would do, and undo it. They block.

/// Why `shard_count` shards could not have their rings, or the operations that they use. It forks,
/// so as to survive a seccomp filter that kills.
Result<void> probe_uring(size_t shard_count);

/// Why IoPoll::kSubmissions would be refused. Only for when probe_uring() has passed.
Result<void> probe_submission_polling();

/// The same for IoPoll::kCompletions in `directory`, or where it would be made.
Result<void> probe_completion_polling(const std::string& directory, const std::string& sysfs);

}  // namespace millrace
