#include "bench/report/report.h"

#include <algorithm>

#include "bench/load/cpu_time.h"
#include "core/base/assert.h"

namespace millrace::bench {
namespace {

constexpr double kMegabyte = 1e6;
constexpr double kGigabyte = 1e9;
constexpr double kSaturatedCpuShare = 0.9;
constexpr Duration kOverdueTolerated = std::chrono::milliseconds(100);

double value_bytes(const Workload& workload, uint64_t records) {
  return static_cast<double>(records) * static_cast<double>(workload.record_bytes);
}

Flow flow_of(const Workload& workload, const Tally& tally, Duration time) {
  Flow flow{.records = tally.records,
            .warmup_records = tally.warmup_records,
            .errors = tally.errors,
            .seconds = seconds(time),
            .records_per_s = static_cast<double>(tally.records) / seconds(time),
            .mb_per_s = value_bytes(workload, tally.records) / kMegabyte / seconds(time)};
  if (const Histogram& latency = tally.latency_us; latency.count() > 0) {
    flow.latency_us = {.p50 = latency.quantile(0.5),
                       .p99 = latency.quantile(0.99),
                       .p999 = latency.quantile(0.999),
                       .max = latency.max()};
  }
  return flow;
}

std::vector<std::string> warnings_of(const Workload& workload, const Measurement& measurement) {
  std::vector<std::string> warnings;
  if (const Tally& produced = measurement.produced; produced.errors > 0) {
    warnings.push_back(fmt::format("the broker refused {} records, the last with {} (code {})",
                                   produced.errors, protocol::error_name(produced.last_error),
                                   static_cast<int>(produced.last_error)));
  }
  if (measurement.ending != Ending::kOnTime) {
    warnings.push_back(
        fmt::format("ended early, after {:.1f} s, because {}", seconds(measurement.produce_time),
                    measurement.ending == Ending::kInterrupted ? "it was interrupted"
                                                               : "the disk was filling"));
  }
  if (measurement.overdue > kOverdueTolerated) {
    warnings.push_back(fmt::format("fell {:.1f} s behind the schedule: --rate was not reached",
                                   seconds(measurement.overdue)));
  }
  if (measurement.generator_cpu_share > kSaturatedCpuShare) {
    warnings.push_back(fmt::format(
        "the generator used {:.0f}% of a CPU, so it was probably the limit: give it more with "
        "--generator-cpus",
        100 * measurement.generator_cpu_share));
  }
  if (workload.consumers > 0 && !workload.measures_end_to_end()) {
    warnings.emplace_back("end-to-end latency needs uncompressed records of at least 8 bytes");
  }
  return warnings;
}

double merit_of(const RunReport* run) {
  if (run->workload.is_paced() && run->produce.latency_us) {
    return -static_cast<double>(run->produce.latency_us->p99);
  }
  return run->produce.records_per_s;
}

}  // namespace

RunReport summarise(const Workload& workload, const Measurement& measurement,
                    std::optional<Duration> final_sync_time) {
  const Tally& produced = measurement.produced;
  RunReport run{.workload = workload,
                .produce = flow_of(workload, produced, measurement.produce_time),
                .consume = flow_of(workload, measurement.consumed, measurement.consume_time),
                .generator_cpu_share = measurement.generator_cpu_share,
                .warnings = warnings_of(workload, measurement)};
  if (measurement.server_cpu_time && produced.records > 0) {
    run.server_cpu_s_per_gb =
        seconds(*measurement.server_cpu_time) * kGigabyte / value_bytes(workload, produced.records);
  }
  if (final_sync_time) {
    const double bytes = value_bytes(workload, produced.warmup_records + produced.records);
    const Duration time = measurement.warmup + measurement.produce_time + *final_sync_time;
    run.final_sync = {.seconds = seconds(*final_sync_time),
                      .mb_per_s = bytes / kMegabyte / seconds(time)};
  }
  return run;
}

std::vector<std::span<const RunReport>> by_workload(std::span<const RunReport> runs) {
  std::vector<std::span<const RunReport>> groups;
  while (!runs.empty()) {
    const auto next = std::ranges::find_if(
        runs, [&](const RunReport& run) { return run.workload != runs.front().workload; });
    groups.emplace_back(runs.begin(), next);
    runs = {next, runs.end()};
  }
  return groups;
}

const RunReport& median_run(std::span<const RunReport> repeats) {
  MR_ASSERT(!repeats.empty());
  std::vector<const RunReport*> ranked;
  for (const RunReport& run : repeats) {
    ranked.push_back(&run);
  }
  std::ranges::sort(ranked, {}, merit_of);
  return *ranked[(ranked.size() - 1) / 2];
}

}  // namespace millrace::bench
