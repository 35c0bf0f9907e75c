#pragma once

#include <sys/types.h>

#include <span>

#include "core/base/result.h"
#include "core/base/time.h"

namespace millrace::bench {

inline double seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

/// User plus system time, of the calling thread.
Duration thread_cpu_time();

/// User plus system time, of all threads of all `processes`.
Result<Duration> process_cpu_time(std::span<const pid_t> processes);

}  // namespace millrace::bench
