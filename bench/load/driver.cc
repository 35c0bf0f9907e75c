#include "bench/load/driver.h"

#include <thread>

#include "core/io/interruption.h"

namespace millrace::bench {
namespace {

constexpr Duration kCheckInterval = std::chrono::milliseconds(50);

}  // namespace

void TimedRun::produce() {
  std::optional<Duration> cpu_before = server_cpu_time();
  const Instant started = measured_from_ = now();
  start(started);
  const bool going = watch_until(started + workload_.warmup);
  if (going && workload_.warmup > Duration::zero()) {
    cpu_before = server_cpu_time();
    measured_from_ = now();
    measurement_.warmup = measured_from_ - started;
    end_warmup();
  }
  if (going) {
    watch_until(measured_from_ + workload_.duration);
  }
  stopped_at_ = now();
  stop_producers();
  if (const std::optional<Duration> cpu_after = server_cpu_time(); cpu_before && cpu_after) {
    measurement_.server_cpu_time = *cpu_after - *cpu_before;
  }
}

bool TimedRun::watch_until(Instant deadline) {
  while (true) {
    std::this_thread::sleep_until(std::min(deadline, now() + kCheckInterval));
    if (now() >= deadline) {
      return true;
    }
    if (interrupted()) {
      measurement_.ending = Ending::kInterrupted;
    } else if (observers_.disk_filling()) {
      measurement_.ending = Ending::kDiskFilling;
    }
    if (measurement_.ending != Ending::kOnTime || has_failed()) {
      return false;
    }
  }
}

void TimedRun::count(const Tally& produced, const Tally& consumed, Duration overdue,
                     double cpu_share) {
  measurement_.produced.merge(produced);
  measurement_.consumed.merge(consumed);
  measurement_.overdue = std::max(measurement_.overdue, overdue);
  measurement_.generator_cpu_share = std::max(measurement_.generator_cpu_share, cpu_share);
}

Measurement TimedRun::conclude() {
  Measurement& total = measurement_;
  total.produce_time = std::max(stopped_at_, total.produced.last_record_at) - measured_from_;
  total.consume_time = std::max(stopped_at_, total.consumed.last_record_at) - measured_from_;
  return std::move(total);
}

}  // namespace millrace::bench
