#include "bench/tune/segments.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bench/load/cpu_time.h"
#include "bench/workload/key_space.h"
#include "core/io/disk.h"

namespace millrace::bench {
namespace {

constexpr double kHourSeconds = 3600;

/// A segment has its log and two indexes. The active one's log is open twice.
constexpr uint64_t kSealedDescriptors = 3;
constexpr uint64_t kActiveDescriptors = 4;

/// The p99 of a mixture, in which `first` has `share` of the records.
double mixed_p99(const Flow& first, const Flow& second, double share) {
  constexpr double kResolution = 1e12;
  Histogram mixture;
  for (const auto& [flow, weight] : {std::pair(&first, share), std::pair(&second, 1 - share)}) {
    for (const Histogram::Bucket& bucket : flow->histogram_us) {
      const double part = static_cast<double>(bucket.count) / static_cast<double>(flow->records);
      mixture.record(bucket.value, static_cast<uint64_t>(part * weight * kResolution));
    }
  }
  return static_cast<double>(mixture.quantile(0.99));
}

}  // namespace

Trial rolling_trial(Trial trial, uint64_t segment_bytes, double bytes_per_s) {
  Workload& workload = trial.workload;
  workload.course = Course::kRetention;
  workload.warmup = {};
  trial.set("cleanup.policy", "delete");
  trial.set("max.message.bytes", std::to_string(Workload::kRequestBytesMax));
  trial.set("retention.bytes", "1");
  trial.set("log.retention.check.interval.ms", "100");

  const KeySpace keys(workload);
  std::vector<int32_t> busiest_first(workload.partitions);
  std::iota(busiest_first.begin(), busiest_first.end(), 0);
  std::ranges::sort(busiest_first, std::greater(),
                    [&](int32_t index) { return keys.share({index}); });

  const auto size = static_cast<double>(segment_bytes);
  const double interval_s = size / bytes_per_s;
  double roll_time_s = std::min(interval_s / 2, seconds(workload.duration) / 4);
  trial.head_start_bytes.assign(workload.partitions, 0);
  for (const int32_t index : busiest_first) {
    const double still_to_come = bytes_per_s * keys.share({index}) * roll_time_s;
    if (roll_time_s < seconds(workload.duration)) {
      trial.head_start_bytes[index] = static_cast<uint64_t>(std::max(size - still_to_come, 0.0));
    }
    roll_time_s += interval_s;
  }
  return trial;
}

// A run in which nothing was acknowledged counts as very bad, and not as free and instant.
Outcome outcome_of(const RunReport& run) {
  constexpr double kEmptyRunCpu = 1e6;
  if (run.produce.records == 0) {
    return {0, seconds(run.workload.duration) * 1e6, kEmptyRunCpu, false};
  }
  return {run.produce.mb_per_s, run.produce.p99_us(), run.server_cpu_s_per_gb.value_or(0),
          run.kept_up};
}

double stored_bytes_per_s(const RunReport& run) {
  return std::max(static_cast<double>(run.usage.count("appended_bytes")) / run.usage.seconds, 1.0);
}

Outcome long_run_outcome(const RunReport& rolling, const RunReport& plain, const Outcome& quiet,
                         uint64_t segment_bytes) {
  const double written = stored_bytes_per_s(rolling) * rolling.usage.seconds *
                         static_cast<double>(rolling.workload.nodes());
  const auto deleted = static_cast<double>(rolling.usage.count("deleted_segments") * segment_bytes);
  const double share = std::min(written / deleted, 1.0);
  const Outcome busy = outcome_of(rolling);
  const double to_typical = std::pow(quiet.p99_us / outcome_of(plain).p99_us, 1 - share);
  return {std::lerp(quiet.mb_per_s, busy.mb_per_s, share),
          mixed_p99(rolling.produce, plain.produce, share) * to_typical,
          std::lerp(quiet.cpu_s_per_gb, busy.cpu_s_per_gb, share), busy.kept_up};
}

double retained_bytes(const Space& space, double bytes_per_s) {
  const auto retention_bytes = static_cast<double>(space.settings.number(Setting::kRetentionBytes));
  const double retention_s =
      static_cast<double>(space.settings.number(Setting::kRetentionMs)) / 1e3;
  return retention_bytes >= 0
             ? retention_bytes * static_cast<double>(space.base.workload.partitions)
             : bytes_per_s *
                   (retention_s >= 0 ? std::min(retention_s, kHourSeconds) : kHourSeconds);
}

// Each partition can hold almost a segment more than it must, and has space reserved ahead of its
// end. What comes between two checks of retention lies on top.
SegmentCost cost_of(const Space& space, uint64_t segment_bytes, double bytes_per_s) {
  const auto size = static_cast<double>(segment_bytes);
  const size_t partitions = space.base.workload.partitions;
  const double check_interval_s =
      static_cast<double>(space.settings.number(Setting::kRetentionCheckIntervalMs)) / 1e3;
  const double retained = retained_bytes(space, bytes_per_s);
  const auto sealed_each =
      static_cast<uint64_t>(std::ceil(retained / static_cast<double>(partitions) / size));
  const uint64_t slack_each = segment_bytes + std::min(segment_bytes, kReserveStepBytesMax);
  return {.rolls_per_hour = bytes_per_s * kHourSeconds / size,
          .open_files = partitions * (kActiveDescriptors + sealed_each * kSealedDescriptors),
          .worst_disk_bytes = retained + static_cast<double>(partitions * slack_each) +
                              (bytes_per_s * check_interval_s)};
}

}  // namespace millrace::bench
