#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <cstddef>
#include <map>

#include "core/runtime/semaphore.h"

namespace millrace {

/// Keeps one shard to `io.depth`: a read or a write holds a permit of its drive while it is in
/// flight. It waits for nothing else meanwhile, so no depth can deadlock.
class DriveQueues {
 public:
  /// A `depth` of 0 means no limit.
  DriveQueues(Scheduler& scheduler, size_t depth) : scheduler_(scheduler), depth_(depth) {}

  /// Tells one filesystem from another. Without a limit there is no need, and no system call.
  [[nodiscard]] dev_t drive_of(int descriptor) const {
    struct statx status{};
    if (depth_ > 0) {
      ::statx(descriptor, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status);
    }
    return makedev(status.stx_dev_major, status.stx_dev_minor);
  }

  /// Null if there is no limit.
  [[nodiscard]] Semaphore* find(dev_t drive) {
    return depth_ == 0 ? nullptr : &queues_.try_emplace(drive, scheduler_, depth_).first->second;
  }

 private:
  Scheduler& scheduler_;
  size_t depth_;
  std::map<dev_t, Semaphore> queues_;
};

}  // namespace millrace
