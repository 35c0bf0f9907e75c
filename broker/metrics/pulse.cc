#include "broker/metrics/pulse.h"

#include <algorithm>
#include <chrono>
#include <ctime>

namespace millrace {

Task<> Pulse::run() {
  const Duration interval = std::min<Duration>(stall_min_ / 2, std::chrono::milliseconds(250));
  while (!stopping_) {
    timespec used{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    cpu_ns.set(used.tv_sec * std::nano::den + used.tv_nsec);
    buffer_bytes.set(shard_.buffers.used());

    const Instant due = shard_.clock.now() + interval;
    due_ = due;
    co_await stop_requested_.wait_until(due);
    if (const Duration late = overdue(); late >= stall_min_) {
      stalls.add(1);
      stalled_ns.add(late.count());
      shard_.logger.warn(
          "Shard {} was stalled for at least {} ms; look for other work on its CPU, swapping, or a "
          "CPU quota",
          shard_.id.value, late / std::chrono::milliseconds(1));
    }
  }
  due_ = kNever;
}

Task<> Pulse::stop() {
  stopping_ = true;
  stop_requested_.notify();
  co_return;
}

Duration Pulse::overdue() const {
  const Instant now = shard_.clock.now();
  return now - std::min(due_.load(), now);
}

}  // namespace millrace
