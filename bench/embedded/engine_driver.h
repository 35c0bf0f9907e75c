#pragma once

#include <memory>
#include <vector>

#include "bench/load/driver.h"
#include "bench/load/shard_counters.h"

struct millrace_engine;
struct millrace_partition;

namespace millrace::bench {

/// An engine in this process, loaded through the library's public interface. It has one topic at a
/// time.
class EngineDriver final : public Driver {
 public:
  /// The load will come from up to `threads` threads.
  static Result<std::unique_ptr<EngineDriver>> open(const SettingMap& settings, size_t threads);

  EngineDriver(const EngineDriver&) = delete;
  EngineDriver& operator=(const EngineDriver&) = delete;
  ~EngineDriver() override;

  Result<void> create_topic(const TopicPlan& plan) override;
  Result<Topic> await_topic(const TopicPlan& plan) override;
  Result<void> delete_topic(const TopicPlan& plan) override;
  Result<Measurement> run(const Stage& stage, const Observers& observers) override;

  [[nodiscard]] std::vector<ShardCounters> counters() const;

 private:
  EngineDriver(millrace_engine* engine, size_t threads) : engine_(engine), threads_(threads) {}

  void close_partitions();

  millrace_engine* const engine_;
  const size_t threads_;
  std::vector<millrace_partition*> partitions_;
};

}  // namespace millrace::bench
