#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/load/workload.h"
#include "bench/report/report.h"
#include "bench/rig/cpus.h"
#include "core/base/logger.h"
#include "core/io/network.h"

namespace millrace::bench {

struct BenchmarkOptions {
  std::vector<Workload> workloads;  ///< One or more, which have passed validate().
  size_t repeats = 1;
  bool engine = false;  ///< Call the library in this process, in place of any broker.

  std::vector<Endpoint> brokers;        ///< Empty means: start one for each replica.
  std::vector<pid_t> server_processes;  ///< Those of `brokers`, if they are on this host.

  /// Its free space is watched. A broker that is started gets a scratch directory here, or in the
  /// working directory if there is none.
  std::optional<std::string> data_directory;
  size_t shards = 0;  ///< Of each broker. 0 means one for each of its CPUs.
  CpuPlan cpus;
  std::optional<std::string> durability;  ///< With `brokers` it only labels the report.

  /// For the topic; a broker that is started takes those whose names are not a topic's.
  std::map<std::string, std::string> settings;

  Duration timeout = std::chrono::seconds(30);
  bool final_sync = false;
  bool keep_topics = false;
};

/// Makes every run, each on a topic of its own, and cleans up. After a failure or an interruption
/// `report` keeps the runs that were made. Takes over the process's signals and the calling
/// thread's affinity, and must be called before any other thread is started.
Result<void> run_benchmark(const BenchmarkOptions& options, const Logger& progress, Report& report);

}  // namespace millrace::bench
