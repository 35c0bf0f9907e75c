#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "bench/load/measurement.h"
#include "bench/report/usage.h"
#include "bench/workload/workload.h"

namespace millrace::bench {

/// A run's place in a sweep: each key, with its value as it was typed.
using GridPoint = std::vector<std::pair<std::string, std::string>>;

/// The key of a sweep whose values name ways through the engine.
constexpr std::string_view kIoPathKey = "io-path";

struct Latency {
  uint64_t p50 = 0;
  uint64_t p99 = 0;
  uint64_t p999 = 0;
  uint64_t max = 0;
};

/// The figures of the producers, or of the consumers.
struct Flow {
  uint64_t records = 0;
  uint64_t warmup_records = 0;
  uint64_t errors = 0;
  double seconds = 0;
  double records_per_s = 0;
  double mb_per_s = 0;  ///< 10^6 bytes of record values, before compression.
  std::optional<Latency> latency_us;
  std::vector<Histogram::Bucket> histogram_us;

  /// 0 if it was not measured.
  [[nodiscard]] double p99_us() const {
    return latency_us ? static_cast<double>(latency_us->p99) : 0;
  }
  [[nodiscard]] double bytes() const { return mb_per_s * 1e6 * seconds; }
};

struct FinalSync {
  double seconds = 0;
  double mb_per_s = 0;  ///< All that was written, over the warm-up, the run and the sync.
};

/// Means over what was acknowledged.
struct BatchSizes {
  double records = 0;
  double value_bytes = 0;
  double per_request = 0;
};

/// The rates in the interval that ends at `seconds`.
struct TimelinePoint {
  double seconds = 0;
  double produce_mb_per_s = 0;
  double consume_mb_per_s = 0;
  uint64_t slowest_ack_us = 0;
};

struct ReadBack {
  Audit audit;
  double mb_per_s = 0;
  std::optional<double> server_cpu_s_per_gb;
  bool was_cut_off = false;  ///< The fault is that the broker was lost.

  [[nodiscard]] bool has_failed() const { return !audit.first_fault.empty(); }

  /// None if nothing could be checked.
  [[nodiscard]] std::optional<bool> is_intact() const {
    const bool is_known = has_failed() ? !was_cut_off : audit.intact > 0;
    return is_known ? std::optional(!has_failed()) : std::nullopt;
  }
};

struct RampStep {
  uint64_t rate = 0;  ///< In records a second, as it was asked for.
  double records_per_s = 0;
  double mb_per_s = 0;
  Latency latency_us;
  double generator_cpu_share = 0;
  bool kept_up = false;
  bool held = false;  ///< It kept up, within the p99.
};

struct Ramp {
  std::vector<RampStep> steps;
  std::optional<uint64_t> highest_rate;  ///< Of the steps that held.
};

struct Backlog {
  uint64_t bytes = 0;
  bool was_evicted = false;
  Flow beside_producers;
};

/// What a run's usage means. Sums over drives count a shared one once.
struct Diagnosis {
  std::optional<double> write_amplification;
  std::optional<double> bytes_per_flush;
  std::optional<double> device_mb_per_s;  ///< The limit for writes or, for a backlog, for reads.
  std::optional<double> device_share;     ///< What the values are of that limit.
  std::optional<double> device_traffic_share;  ///< What all of the drives' traffic is.
  std::string_view bottleneck = "unknown";
  std::string explanation;
};

struct RunReport {
  Workload workload;
  std::string topic;
  std::string durability;
  SettingMap settings;
  GridPoint point;

  Flow produce;
  Flow consume;
  BatchSizes batches;
  double warmup_seconds = 0;
  std::vector<TimelinePoint> timeline;
  std::optional<double> server_cpu_s_per_gb;
  std::optional<FinalSync> final_sync;
  double generator_cpu_share = 0;
  bool kept_up = true;  ///< It had no errors, and held the rate if one was set.
  bool rate_was_falling = false;
  bool was_interrupted = false;

  Usage usage;
  Diagnosis diagnosis;
  std::optional<ReadBack> read_back;
  std::optional<Ramp> ramp;
  std::optional<Backlog> backlog;
  std::vector<std::string> warnings;

  [[nodiscard]] bool has_failed() const {
    return produce.errors > 0 || (read_back && read_back->has_failed());
  }

  /// The side that the run is about.
  [[nodiscard]] const Flow& main_flow() const {
    return workload.course == Course::kBacklog ? consume : produce;
  }
};

struct Precondition {
  uint64_t bytes = 0;
  double first_mb_per_s = 0;
  double last_mb_per_s = 0;
};

/// What all runs of one command share.
struct Setup {
  Host host;
  bool engine = false;
  std::string security_protocol = "PLAINTEXT";
  std::vector<std::string> brokers;  ///< Empty for the benchmark's own broker.
  std::vector<int> broker_cpus;      ///< Empty if they are not known.
  std::vector<int> generator_cpus;
  std::vector<Precondition> preconditions;  ///< One for each drive, or none.
};

/// Everything that one `millrace bench` found.
struct Report {
  Setup setup;
  std::vector<RunReport> runs;  ///< In the order in which they were made.
  std::vector<std::string> failures;

  /// That of every run, or "mixed".
  [[nodiscard]] std::string durability() const;
};

/// The runs of one trial. There is at least one.
struct Repeats {
  std::vector<const RunReport*> runs;

  /// The middle one by rate, or by p99 latency if the rate was set. Of two, the worse. An
  /// interrupted run counts only if it is alone.
  [[nodiscard]] const RunReport& median() const;
  [[nodiscard]] std::string label() const;
};

std::vector<Repeats> by_trial(std::span<const RunReport> runs);

/// Such as "bulk io.mode=buffered".
std::string label_of(const Workload& workload, const GridPoint& point);

}  // namespace millrace::bench
