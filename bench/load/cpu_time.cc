#include "bench/load/cpu_time.h"

#include <ctime>

namespace millrace::bench {
namespace {

Duration to_duration(timespec time) {
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

}  // namespace

Duration thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return to_duration(time);
}

Result<Duration> process_cpu_time(std::span<const pid_t> processes) {
  Duration total{};
  for (const pid_t process : processes) {
    clockid_t clock{};
    timespec time{};
    if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &time) != 0) {
      return make_error(ErrorCode::kNotFound,
                        "there is no process {}: give --server-pid the id of a broker on this host",
                        process);
    }
    total += to_duration(time);
  }
  return total;
}

}  // namespace millrace::bench
