#include "bench/load/driver.h"

#include <thread>

#include "core/io/interruption.h"

namespace millrace::bench {
namespace {

constexpr Duration kCheckInterval = std::chrono::milliseconds(50);
/// A stage that is not timed must notice its end sooner, or its CPU shares are diluted.
constexpr Duration kWorkCheckInterval = std::chrono::milliseconds(10);
constexpr Duration kDeletionCheckInterval = std::chrono::milliseconds(200);

void halve(std::vector<Moment>& timeline) {
  for (size_t index = 1; index < timeline.size(); index += 2) {
    Moment joined = timeline[index];
    joined.slowest_ack_us = std::max(joined.slowest_ack_us, timeline[index - 1].slowest_ack_us);
    timeline[index / 2] = joined;
  }
  timeline.resize(timeline.size() / 2);
}

}  // namespace

bool Timekeeper::keep_time() {
  const Workload& workload = stage_.workload;
  observers_.on_measuring();
  std::optional<Duration> cpu_before = server_cpu_time();
  started_ = measured_from_ = now();
  start(started_);
  bool going = watch_until(stage_.is_timed() ? started_ + workload.warmup : kNever);
  if (going && workload.warmup > Duration::zero()) {
    observers_.on_measuring();
    cpu_before = server_cpu_time();
    measured_from_ = now();
    measurement_.warmup = measured_from_ - started_;
    end_warmup();
  }
  going = going && watch_until(measured_from_ + workload.duration);
  if (going && workload.course == Course::kRetention) {
    await_deletion();
  }
  stopped_at_ = now();
  stop_producers();
  if (const std::optional<Duration> cpu_after = server_cpu_time(); cpu_before && cpu_after) {
    measurement_.server_cpu_time = *cpu_after - *cpu_before;
  }
  observers_.on_measured();
  return stage_.is_timed() && !pulse_.has_failed && measurement_.ending != Ending::kInterrupted;
}

bool Timekeeper::watch_until(Instant deadline) {
  const Duration interval = stage_.is_timed() ? kCheckInterval : kWorkCheckInterval;
  while (now() < deadline) {
    std::this_thread::sleep_until(std::min(deadline, now() + interval));
    take_pulse();
    if (interrupted()) {
      measurement_.ending = Ending::kInterrupted;
    } else if (stage_.workload.producers > 0 && observers_.disk_filling(pulse_)) {
      measurement_.ending = Ending::kDiskFilling;
    }
    if (measurement_.ending != Ending::kOnTime || pulse_.has_failed ||
        (!stage_.is_timed() && !pulse_.has_work_left)) {
      return false;
    }
  }
  return true;
}

void Timekeeper::await_deletion() {
  const Instant deadline = now() + stage_.workload.deletion_patience;
  do {
    measurement_.has_deleted = pulse_.has_trimmed && observers_.has_freed_segment();
  } while (!measurement_.has_deleted && now() < deadline &&
           watch_until(now() + kDeletionCheckInterval));
}

void Timekeeper::take_pulse() {
  pulse_ = {};
  for (Logbook& logbook : logbooks_) {
    logbook.add_pulse_to(pulse_);
  }
  const Duration elapsed = now() - started_;
  observers_.on_pulse(elapsed, pulse_);

  std::vector<Moment>& timeline = measurement_.timeline;
  slowest_ack_us_ = std::max(slowest_ack_us_, pulse_.slowest_ack_us);
  if (elapsed - (timeline.empty() ? Duration::zero() : timeline.back().time) >= moment_interval_) {
    timeline.push_back({elapsed, pulse_.produced_bytes, pulse_.consumed_records,
                        std::exchange(slowest_ack_us_, 0)});
  }
  if (timeline.size() == kMomentsMax) {
    halve(timeline);
    moment_interval_ *= 2;
  }
}

Result<Measurement> Timekeeper::conclude() {
  Measurement& total = measurement_;
  for (const Logbook& logbook : logbooks_) {
    MR_TRY(logbook.outcome());
    total.produced.merge(logbook.produced());
    total.consumed.merge(logbook.consumed());
    total.overdue = std::max(total.overdue, logbook.overdue());
    total.generator_cpu_share = std::max(total.generator_cpu_share, logbook.cpu_share());
  }
  total.produce_time = std::max(stopped_at_, total.produced.last_record_at) - measured_from_;
  const Instant last_read = total.consumed.last_record_at;
  const bool ends_with_reading = !stage_.is_timed() && last_read > measured_from_;
  total.consume_time =
      (ends_with_reading ? last_read : std::max(stopped_at_, last_read)) - measured_from_;
  return std::move(total);
}

}  // namespace millrace::bench
