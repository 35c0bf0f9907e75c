#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "core/io/runtime.h"
#include "tests/sim/filesystem.h"
#include "tests/sim/world.h"

namespace millrace::sim {

struct SimOptions {
  size_t shard_count = 1;
  size_t shard_memory_bytes = 64 * kMiB;
};

/// The shards of one node, on the caller's thread. block_on() runs the whole World, so other
/// runtimes' background tasks go on too. `world` and `files` must outlive it.
class SimRuntime final : public Runtime {
 public:
  SimRuntime(World& world, Filesystem& files, SimOptions options = {});
  ~SimRuntime() override;

  [[nodiscard]] Shards shards() const override { return contexts_; }
  [[nodiscard]] ShardContext& shard(size_t id = 0) const { return *contexts_[id]; }

  /// The sum of a counter over all shards.
  [[nodiscard]] uint64_t total(Counter Metrics::* counter) const;

  /// The warnings and errors that the shards have logged.
  [[nodiscard]] const std::vector<std::string>& complaints() const { return complaints_; }

 private:
  class Shard;

  void run(Task<> task) override;

  World& world_;
  std::vector<std::string> complaints_;
  Logger logger_;
  Mesh mesh_;
  std::vector<std::unique_ptr<Shard>> shards_;
  std::vector<ShardContext*> contexts_;
};

/// One node in a world of its own, which is all that most tests need.
struct Simulation {
  explicit Simulation(uint64_t seed = 1, SimOptions options = {}, Filesystem start = {})
      : world(seed), files(std::move(start)), runtime(world, files, options) {}

  World world;
  Filesystem files;
  SimRuntime runtime;
};

}  // namespace millrace::sim
