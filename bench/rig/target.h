#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bench/embedded/engine_driver.h"
#include "bench/load/generator.h"
#include "bench/rig/local_brokers.h"
#include "bench/rig/trial.h"

namespace millrace::bench {

/// What takes the load: somebody else's brokers, brokers of our own, or an engine. Destroying it
/// ends what was started, and removes its data.
class Target {
 public:
  /// `site` has its CPUs placed. `generator` is null for an engine. Both must outlive the result.
  static Result<std::unique_ptr<Target>> start(const Site& site, const Trial& trial,
                                               Generator* generator, bool is_in_hub);

  /// Whether it can take `trial` as well. One node is never used twice, so that each run finds it
  /// in the same state; a cluster takes too long to start for that.
  [[nodiscard]] bool suits(const Trial& trial) const;

  [[nodiscard]] Driver& driver() const { return *driver_; }
  [[nodiscard]] const std::vector<Endpoint>& brokers() const { return brokers_; }
  /// Those that are known, starting with each node's in order.
  [[nodiscard]] const std::vector<pid_t>& processes() const { return processes_; }
  /// For each data directory, where to look for partitions.
  [[nodiscard]] const std::vector<std::string>& directories() const;

  /// By node and shard. Empty for others' brokers.
  [[nodiscard]] std::vector<std::vector<ShardCounters>> counters() const;

  /// What a node has logged if it replicates over TCP although it was to try DPDK.
  [[nodiscard]] std::optional<std::string> dpdk_fallback() const;

  /// Our own brokers' logs go away with their directory, so a failure quotes them.
  [[nodiscard]] Error explained(Error error) const;

 private:
  explicit Target(const Site& site)
      : site_(site), brokers_(site.brokers), processes_(site.server_processes) {}

  void await_quiet() const;
  Result<void> open_engine(const Trial& trial);
  Result<void> start_brokers(const Trial& trial, Generator& generator, bool is_in_hub);

  const Site& site_;
  std::vector<Endpoint> brokers_;
  std::vector<pid_t> processes_;
  std::vector<std::string> flags_;
  std::unique_ptr<Scratch> scratch_;
  std::unique_ptr<LocalBrokers> local_;
  std::unique_ptr<EngineDriver> engine_;
  Driver* driver_ = nullptr;
};

/// What a result is labelled with.
std::string durability_of(const Site& site, const Trial& trial);

}  // namespace millrace::bench
