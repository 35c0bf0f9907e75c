#pragma once

#include <chrono>

#include "core/io/disk.h"
#include "core/runtime/scheduler.h"

namespace millrace {

/// File::try_lock(), with patience for a process that has been killed: it keeps its locks until the
/// kernel has torn it down.
inline Task<Result<void>> lock_file(Scheduler& scheduler, File& file) {
  constexpr std::chrono::seconds kPatience{2};
  constexpr std::chrono::milliseconds kRetry{2};
  const Instant deadline = scheduler.now() + kPatience;
  Result<void> locked = file.try_lock();
  while (locked.failed_with(ErrorCode::kBusy) && scheduler.now() < deadline) {
    const Instant retry = scheduler.now() + kRetry;
    co_await scheduler.sleep_until(retry);
    locked = file.try_lock();
  }
  co_return locked;
}

}  // namespace millrace
