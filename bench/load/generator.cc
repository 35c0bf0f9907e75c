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

/// Takes every shard's load through the steps of one stage.
class SocketStage final : public Timekeeper {
 public:
  SocketStage(Runtime& runtime, std::span<const std::unique_ptr<Dialer>> dialers,
              const Stage& stage, const Observers& observers)
      : Timekeeper(stage, observers),
        runtime_(runtime),
        servers_(observers.server_processes),
        deck_(stage.workload, stage.keys) {
    for (const auto& dialer : dialers) {
      loads_.push_back(
          std::make_unique<ShardLoad>(*dialer, dialers.size(), stage, deck_, add_logbook()));
    }
  }

  Result<Measurement> measure() {
    const Result<void> connected = connect();
    on_each(&ShardLoad::finish, connected && keep_time());
    MR_TRY(connected);
    return conclude();
  }

 private:
  void start(Instant time) override { on_each(&ShardLoad::start, time); }
  void end_warmup() override { on_each(&ShardLoad::end_warmup); }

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

  Result<void> connect() {
    for (size_t shard = 0; shard < loads_.size(); ++shard) {
      MR_TRY(block_on_shard(runtime_, shard, loads_[shard]->connect()));
    }
    return {};
  }

  Runtime& runtime_;
  std::span<const pid_t> servers_;
  Deck deck_;
  std::vector<std::unique_ptr<ShardLoad>> loads_;
};

}  // namespace

Generator::Generator(Runtime& runtime, Duration timeout, const ClientSecurity& security)
    : runtime_(runtime) {
  for (ShardContext* shard : runtime.shards()) {
    dialers_.push_back(std::make_unique<Dialer>(*shard, timeout, security));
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

Result<Topic> Generator::await_topic(const TopicPlan& plan) {
  return runtime_.block_on(await_writable(*dialers_.front(), plan));
}

Result<Measurement> Generator::run(const Stage& stage, const Observers& observers) {
  return SocketStage(runtime_, dialers_, stage, observers).measure();
}

}  // namespace millrace::bench
