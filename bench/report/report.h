#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/load/measurement.h"
#include "bench/load/workload.h"
#include "bench/report/host.h"

namespace millrace::bench {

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
};

struct FinalSync {
  double seconds = 0;
  double mb_per_s = 0;  ///< All that was written, over the warm-up, the run and the sync.
};

struct RunReport {
  Workload workload;
  std::string topic;
  Flow produce;
  Flow consume;
  std::optional<double> server_cpu_s_per_gb;
  std::optional<FinalSync> final_sync;
  double generator_cpu_share = 0;
  std::vector<std::string> warnings;
};

/// Everything that one `millrace bench` found.
struct Report {
  Host host;
  std::string durability;
  bool engine = false;
  std::vector<std::string> brokers;  ///< Empty for the benchmark's own broker.
  std::vector<int> broker_cpus;      ///< Empty if they are not known.
  std::vector<int> generator_cpus;
  std::map<std::string, std::string> settings;
  std::vector<RunReport> runs;  ///< The repeats of a workload are adjacent.
};

/// Works out a run's figures, and what its reader should be warned of.
RunReport summarise(const Workload& workload, const Measurement& measurement,
                    std::optional<Duration> final_sync_time);

/// Splits `runs` into the repeats of each workload.
std::vector<std::span<const RunReport>> by_workload(std::span<const RunReport> runs);

/// The middle one by produce rate, or by p99 latency if the rate was set. Of two, the worse.
const RunReport& median_run(std::span<const RunReport> repeats);

}  // namespace millrace::bench
