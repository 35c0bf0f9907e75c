#include "bench/embedded/engine_driver.h"

#include <unistd.h>

#include "bench/embedded/thread_load.h"
#include "bench/load/cpu_time.h"

namespace millrace::bench {
namespace {

std::vector<millrace_setting> plain_settings(const SettingMap& settings) {
  std::vector<millrace_setting> plain;
  plain.reserve(settings.size());
  for (const auto& [name, value] : settings) {
    plain.push_back({name.c_str(), value.c_str()});
  }
  return plain;
}

class EngineStage final : public Timekeeper {
 public:
  EngineStage(const Stage& stage, const Observers& observers,
              std::span<millrace_partition* const> partitions, size_t threads)
      : Timekeeper(stage, observers), deck_(stage.workload, stage.keys) {
    threads = std::min(threads, std::max(stage.workload.producers, stage.workload.consumers));
    for (size_t index = 0; index < threads; ++index) {
      loads_.emplace_back(stage, partitions, ThreadLoad::Share{index, threads}, deck_,
                          add_logbook());
    }
  }

  Result<Measurement> measure() {
    const bool reads_rest = keep_time();
    for (ThreadLoad& load : loads_) {
      load.finish(reads_rest);
    }
    return conclude();
  }

 private:
  void start(Instant time) override {
    for (ThreadLoad& load : loads_) {
      load.start(time);
    }
  }

  void end_warmup() override { enter(ThreadLoad::Phase::kMeasured); }

  void stop_producers() override {
    enter(ThreadLoad::Phase::kStopping);
    std::ranges::for_each(loads_, &ThreadLoad::await_producers);
  }

  /// That of all threads but the load's.
  std::optional<Duration> server_cpu_time() override {
    Result<Duration> time = process_cpu_time(std::array{::getpid()});
    if (!time) {
      return std::nullopt;
    }
    for (ThreadLoad& load : loads_) {
      *time -= load.cpu_time();
    }
    return *time;
  }

  void enter(ThreadLoad::Phase phase) {
    for (ThreadLoad& load : loads_) {
      load.enter(phase);
    }
  }

  Deck deck_;
  std::deque<ThreadLoad> loads_;
};

void add_statistic(void* shards, const millrace_statistic* statistic) {
  if (statistic->peer < 0) {
    static_cast<ShardCounters*>(shards)[statistic->shard][statistic->name] = statistic->value;
  }
}

}  // namespace

Result<std::unique_ptr<EngineDriver>> EngineDriver::open(const SettingMap& settings,
                                                         size_t threads) {
  const std::vector<millrace_setting> plain = plain_settings(settings);
  const millrace_open_options options{.settings = plain.data(), .setting_count = plain.size()};
  millrace_engine* engine = nullptr;
  MR_TRY(checked(millrace_open(&options, &engine)));
  return std::unique_ptr<EngineDriver>(new EngineDriver(engine, threads));
}

EngineDriver::~EngineDriver() {
  close_partitions();
  millrace_engine_free(engine_);
}

Result<void> EngineDriver::create_topic(const TopicPlan& plan) {
  const std::vector<millrace_setting> settings = plain_settings(plan.settings);
  const millrace_topic_options options{.partitions = static_cast<int32_t>(plan.partitions),
                                       .settings = settings.data(),
                                       .setting_count = settings.size()};
  return checked(millrace_create_topic(engine_, plan.name.c_str(), &options, nullptr));
}

Result<Topic> EngineDriver::await_topic(const TopicPlan& plan) {
  Topic topic{.name = plan.name,
              .leaders = std::vector<Leader>(1),
              .first_offsets = std::vector<Offset>(plan.partitions)};
  partitions_.resize(plan.partitions);
  for (int32_t index = 0; index < std::ssize(partitions_); ++index) {
    MR_TRY(
        checked(millrace_partition_open(engine_, plan.name.c_str(), index, &partitions_[index])));
    topic.leaders.front().partitions.push_back({index});
  }
  return topic;
}

Result<void> EngineDriver::delete_topic(const TopicPlan& plan) {
  close_partitions();
  return checked(millrace_delete_topic(engine_, plan.name.c_str(), nullptr));
}

void EngineDriver::close_partitions() {
  std::ranges::for_each(partitions_, millrace_partition_free);
  partitions_.clear();
}

Result<Measurement> EngineDriver::run(const Stage& stage, const Observers& observers) {
  return EngineStage(stage, observers, partitions_, threads_).measure();
}

std::vector<ShardCounters> EngineDriver::counters() const {
  std::vector<ShardCounters> shards(millrace_shard_count(engine_));
  millrace_list_statistics(engine_, add_statistic, shards.data());
  return shards;
}

}  // namespace millrace::bench
