#include "bench/report/summary.h"

#include <algorithm>
#include <array>

#include "bench/load/cpu_time.h"
#include "bench/report/text.h"

namespace millrace::bench {
namespace {

constexpr double kMegabyte = 1e6;
constexpr double kGigabyte = 1e9;
constexpr Duration kOverdueTolerated = std::chrono::milliseconds(100);
/// A broker may also fall behind with requests that were sent on time.
constexpr double kLagShareTolerated = 0.05;
constexpr Duration kLagUnnoticed = std::chrono::milliseconds(40);

double ratio(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

Flow flow_of(const Tally& tally, Duration time, double record_bytes) {
  Flow flow{.records = tally.measured.records,
            .warmup_records = tally.warmup.records,
            .errors = tally.errors,
            .seconds = seconds(time),
            .records_per_s = static_cast<double>(tally.measured.records) / seconds(time),
            .histogram_us = tally.latency_us.buckets()};
  flow.mb_per_s = flow.records_per_s * record_bytes / kMegabyte;
  if (const Histogram& latency = tally.latency_us; latency.count() > 0) {
    flow.latency_us = {.p50 = latency.quantile(0.5),
                       .p99 = latency.quantile(0.99),
                       .p999 = latency.quantile(0.999),
                       .max = latency.max()};
  }
  return flow;
}

std::vector<TimelinePoint> timeline_of(std::span<const Moment> moments, double record_bytes) {
  std::vector<TimelinePoint> timeline;
  Moment last;
  for (const Moment& moment : moments) {
    const double per_byte = 1 / kMegabyte / seconds(moment.time - last.time);
    const auto consumed = static_cast<double>(moment.consumed_records - last.consumed_records);
    timeline.push_back({seconds(moment.time),
                        static_cast<double>(moment.produced_bytes - last.produced_bytes) * per_byte,
                        consumed * record_bytes * per_byte, moment.slowest_ack_us});
    last = moment;
  }
  return timeline;
}

/// The mean rates of the thirds of the measured time, if the last is well below the first and the
/// fall has not stopped.
std::optional<std::array<double, 3>> fall_in(const RunReport& run) {
  constexpr size_t kPointsInThirdMin = 5;
  constexpr double kBelowFirst = 0.85;
  constexpr double kBelowMiddle = 0.93;
  std::span<const TimelinePoint> points = run.timeline;
  points = {std::ranges::upper_bound(points, run.warmup_seconds, {}, &TimelinePoint::seconds),
            points.end()};
  const size_t each = points.size() / 3;
  if (run.workload.is_paced() || each < kPointsInThirdMin) {
    return std::nullopt;
  }
  std::array<double, 3> means{};
  for (size_t index = 0; const TimelinePoint& point : points.last(3 * each)) {
    means[index++ / each] += point.produce_mb_per_s / static_cast<double>(each);
  }
  const bool falls = means[2] < kBelowFirst * means[0] && means[2] < kBelowMiddle * means[1];
  return falls ? std::optional(means) : std::nullopt;
}

/// How far behind its schedule a paced stage was at the end, if that is too far.
std::optional<Duration> lag_of(const Workload& workload, const Measurement& measurement) {
  const Duration drain = measurement.produce_time - workload.duration;
  const bool has_fixed_time =
      workload.course == Course::kSteady || workload.course == Course::kRamp;
  if (measurement.overdue > kOverdueTolerated) {
    return measurement.overdue;
  }
  const Duration lag = measurement.overdue + drain;
  if (workload.is_paced() && has_fixed_time && lag > kLagUnnoticed &&
      seconds(lag) > kLagShareTolerated * seconds(workload.duration)) {
    return lag;
  }
  return std::nullopt;
}

std::vector<std::string> warnings_of(const Workload& workload, const Measurement& measurement) {
  std::vector<std::string> warnings;
  if (const Tally& produced = measurement.produced; produced.errors > 0) {
    warnings.push_back(fmt::format("the broker refused {} records, the last with {} (code {})",
                                   produced.errors, protocol::error_name(produced.last_error),
                                   static_cast<int>(produced.last_error)));
  }
  if (measurement.ending != Ending::kOnTime) {
    warnings.push_back(fmt::format("ended early, after {:.1f} s, because {}",
                                   seconds(measurement.produce_time),
                                   cause_of(measurement.ending)));
  } else if (workload.course == Course::kRetention && workload.producers > 0 &&
             !measurement.has_deleted) {
    warnings.emplace_back(
        "no segment was deleted: raise --duration, or lower segment.bytes, retention.bytes or the "
        "broker's log.retention.check.interval.ms");
  }
  if (const std::optional<Duration> lag = lag_of(workload, measurement)) {
    warnings.push_back(
        fmt::format("fell {} behind the schedule: --rate was not reached", time_text(*lag)));
  }
  if (measurement.generator_cpu_share > kSaturatedCpuShare) {
    warnings.push_back(fmt::format(
        "the generator used {} of a CPU, so it was probably the limit: give it more with "
        "--generator-cpus, and a producer or consumer for each",
        percent(measurement.generator_cpu_share)));
  }
  if (measurement.consumed.skipped > 0) {
    warnings.push_back(fmt::format("retention deleted {} records before a consumer came to them",
                                   measurement.consumed.skipped));
  }
  if (workload.payloads && workload.codec != Codec::kNone &&
      workload.payloads->values().size() < workload.records_per_batch()) {
    warnings.emplace_back(
        "--payload-file does not fill a batch, so values repeat and compress well");
  }
  return warnings;
}

}  // namespace

std::string_view cause_of(Ending ending) {
  return ending == Ending::kInterrupted ? "it was interrupted"
                                        : "it had used its share of the disk (see --max-data)";
}

RunReport summarise(const Workload& workload, const Measurement& measurement) {
  const Volume& produced = measurement.produced.measured;
  const double record_bytes = produced.records > 0 ? ratio(produced.value_bytes, produced.records)
                                                   : static_cast<double>(workload.record_bytes);
  RunReport run{.workload = workload,
                .produce = flow_of(measurement.produced, measurement.produce_time, record_bytes),
                .consume = flow_of(measurement.consumed, measurement.consume_time, record_bytes),
                .batches = {ratio(produced.records, produced.batches),
                            ratio(produced.value_bytes, produced.batches),
                            ratio(produced.batches, produced.requests)},
                .warmup_seconds = seconds(measurement.warmup),
                .timeline = timeline_of(measurement.timeline, record_bytes),
                .generator_cpu_share = measurement.generator_cpu_share,
                .kept_up = measurement.produced.errors == 0 && !lag_of(workload, measurement),
                .warnings = warnings_of(workload, measurement)};
  const double bytes = (workload.producers > 0 ? run.produce : run.consume).bytes();
  if (measurement.server_cpu_time && bytes > 0) {
    run.server_cpu_s_per_gb = seconds(*measurement.server_cpu_time) * kGigabyte / bytes;
  }
  if (const auto thirds = fall_in(run)) {
    run.rate_was_falling = true;
    run.warnings.push_back(fmt::format(
        "the rate was still falling ({}, {} and {} MB/s by thirds): raise --duration, or "
        "--precondition the drive",
        figure((*thirds)[0]), figure((*thirds)[1]), figure((*thirds)[2])));
  }
  return run;
}

void add_final_sync(RunReport& run, Duration time) {
  const Flow& produce = run.produce;
  const double bytes = produce.bytes() * (1 + ratio(produce.warmup_records, produce.records));
  run.final_sync = {seconds(time),
                    bytes / kMegabyte / (run.warmup_seconds + produce.seconds + seconds(time))};
}

RampStep ramp_step_of(const RunReport& run) {
  RampStep step{.rate = run.workload.records_per_s,
                .records_per_s = run.produce.records_per_s,
                .mb_per_s = run.produce.mb_per_s,
                .latency_us = run.produce.latency_us.value_or(Latency{}),
                .generator_cpu_share = run.generator_cpu_share,
                .kept_up = run.kept_up};
  const bool ran_its_time = run.produce.seconds >= seconds(run.workload.duration);
  step.held = step.kept_up && ran_its_time && run.produce.latency_us &&
              std::chrono::microseconds(step.latency_us.p99) <= run.workload.max_p99;
  return step;
}

}  // namespace millrace::bench
