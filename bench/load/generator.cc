#include "bench/load/generator.h"

#include <algorithm>

#include "bench/load/cpu_time.h"
#include "bench/load/shard_load.h"

namespace millrace::bench {
namespace {

template <class T>
T block_on_shard(Runtime& runtime, size_t shard, Task<T> task) {
  const ShardId target{static_cast<uint32_t>(shard)};
  return runtime.block_on(runtime.shards().front()->mailbox.run_on(target, std::move(task)));
}

/// Takes every shard's load through the steps of one run.
class Run final : public TimedRun {
 public:
  Run(Runtime& runtime, std::span<const std::unique_ptr<Dialer>> dialers, const Workload& workload,
      const Topic& topic, const Observers& observers)
      : TimedRun(workload, observers), runtime_(runtime), servers_(observers.server_processes) {
    for (const auto& dialer : dialers) {
      loads_.push_back(std::make_unique<ShardLoad>(*dialer, dialers.size(), workload, topic));
    }
  }

  Result<Measurement> measure() {
    const Result<void> connected = try_on_each(&ShardLoad::connect);
    if (connected) {
      produce();
    }
    on_each(&ShardLoad::finish);
    MR_TRY(connected);
    MR_TRY(try_on_each(&ShardLoad::status));
    for (const auto& load : loads_) {
      count(load->produced(), load->consumed(), load->overdue(), load->cpu_share());
    }
    return conclude();
  }

 private:
  void start(Instant time) override { on_each(&ShardLoad::start, time); }
  void end_warmup() override { on_each(&ShardLoad::end_warmup); }
  bool has_failed() override { return !try_on_each(&ShardLoad::status); }

  void stop_producers() override {
    on_each(&ShardLoad::stop_producers);
    on_each(&ShardLoad::drain_producers);
  }

  std::optional<Duration> server_cpu_time() override {
    const Result<Duration> time = process_cpu_time(servers_);
    return time && !servers_.empty() ? std::optional(*time) : std::nullopt;
  }

  template <class Step, class... Arguments>
  void on_each(Step step, Arguments... arguments) {
    for (size_t shard = 0; shard < loads_.size(); ++shard) {
      block_on_shard(runtime_, shard, std::invoke(step, *loads_[shard], arguments...));
    }
  }

  template <class Step>
  Result<void> try_on_each(Step step) {
    for (size_t shard = 0; shard < loads_.size(); ++shard) {
      MR_TRY(block_on_shard(runtime_, shard, std::invoke(step, *loads_[shard])));
    }
    return {};
  }

  Runtime& runtime_;
  std::span<const pid_t> servers_;
  std::vector<std::unique_ptr<ShardLoad>> loads_;
};

}  // namespace

Generator::Generator(Runtime& runtime, Duration timeout) : runtime_(runtime) {
  for (ShardContext* shard : runtime.shards()) {
    dialers_.push_back(std::make_unique<Dialer>(*shard, timeout));
    block_on_shard(runtime_, shard->id.value, dialers_.back()->start());
  }
}

Generator::~Generator() {
  for (size_t shard = 0; shard < dialers_.size(); ++shard) {
    block_on_shard(runtime_, shard, dialers_[shard]->stop());
  }
}

Result<void> Generator::await_cluster(const std::vector<Endpoint>& nodes) {
  return runtime_.block_on(bench::await_cluster(*dialers_.front(), nodes));
}

Result<void> Generator::create_topic(const TopicPlan& plan) {
  return runtime_.block_on(bench::create_topic(*dialers_.front(), plan));
}

Result<void> Generator::delete_topic(const TopicPlan& plan) {
  return runtime_.block_on(bench::delete_topic(*dialers_.front(), plan));
}

Result<Measurement> Generator::run(const Workload& workload, const TopicPlan& plan,
                                   const Observers& observers) {
  const Result<Topic> topic = runtime_.block_on(await_writable(*dialers_.front(), plan));
  MR_TRY(topic);
  return Run(runtime_, dialers_, workload, *topic, observers).measure();
}

}  // namespace millrace::bench
