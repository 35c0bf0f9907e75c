#include "engine/api/engine.h"

#include "engine/metadata/data_directory.h"
#include "engine/shard/broadcast.h"
#include "engine/shard/shard_port.h"
#include "storage/recovery/partition_directory.h"

namespace millrace {
namespace {

ReplayTargets replay_targets(const TopicList& topics, std::string_view directory) {
  ReplayTargets targets;
  for (const auto& topic : topics) {
    for (PartitionIndex index{0}; topic->has(index); ++index.value) {
      targets[{.topic = topic->id, .partition = index}] =
          partition_path(directory, topic->name, index);
    }
  }
  return targets;
}

class ShardedEngine final : public Engine {
 public:
  ShardedEngine(Shards contexts, const Settings& settings, DataDirectory directory)
      : contexts_(contexts),
        options_(StoreOptions::from(settings, std::string(settings.text(Setting::kLogDirs)),
                                    contexts.size(), 1)),
        node_id_{static_cast<int32_t>(settings.number(Setting::kNodeId))},
        directory_(std::move(directory)),
        shards_(contexts.size()),
        ports_(contexts.size()),
        controller_(contexts, shards_, *directory_.store, settings),
        producer_ids_(contexts.front()->scheduler, *directory_.store) {}

  Task<Result<void>> start() {
    ShardContext& first = *contexts_.front();
    auto recovery = co_await DirectoryRecovery::load(first, options_);
    MR_CO_TRY(recovery);
    const auto topics = co_await controller_.load();
    MR_CO_TRY(topics);

    const ReplayTargets targets = replay_targets(*topics, options_.directory);
    const auto replay = [&](ShardId id) { return recovery->replay(*contexts_[id.value], targets); };
    MR_CO_TRY(co_await on_every_shard(contexts_, replay));
    const auto recover = [&](ShardId id) { return recover_shard(id, *topics, *recovery); };
    MR_CO_TRY(co_await on_every_shard(contexts_, recover));
    MR_CO_TRY(co_await recovery->retire(first.disk));
    const auto start = [&](ShardId id) { return start_shard(id, *topics); };
    co_return co_await on_every_shard(contexts_, start);
  }

  [[nodiscard]] Port& port(ShardId shard) override { return *ports_[shard.value]; }

  Task<Result<void>> close() override {
    const auto close = [this](ShardId id) { return close_shard(id); };
    const auto outcome = co_await on_every_shard(contexts_, close);
    directory_.store.reset();
    directory_.lock.reset();
    co_return outcome;
  }

 private:
  // These three run on shard `id`, so that its memory comes from there and goes back there.

  Task<Result<void>> recover_shard(ShardId id, const TopicList& topics,
                                   const DirectoryRecovery& recovery) {
    std::unique_ptr<Shard>& shard = shards_[id.value];
    shard =
        std::make_unique<Shard>(*contexts_[id.value], options_, recovery.generation(),
                                Catalog{.cluster_id = directory_.cluster_id, .node_id = node_id_});
    MR_CO_TRY(co_await shard->open_partitions(topics, &recovery));
    co_return co_await shard->store().prepare(recovery.journal_prewritten(id));
  }

  Task<Result<void>> start_shard(ShardId id, const TopicList& topics) {
    Shard& shard = *shards_[id.value];
    shard.store().start();
    ports_[id.value] = std::make_unique<ShardPort>(shard, shards_, controller_, producer_ids_);
    co_return co_await shard.publish(topics);
  }

  Task<Result<void>> close_shard(ShardId id) {
    ports_[id.value].reset();
    const std::unique_ptr<Shard> shard = std::move(shards_[id.value]);
    if (!shard) {
      co_return Result<void>{};
    }
    co_return co_await shard->store().close();
  }

  Shards contexts_;
  StoreOptions options_;
  NodeId node_id_;
  DataDirectory directory_;
  std::vector<std::unique_ptr<Shard>> shards_;
  std::vector<std::unique_ptr<ShardPort>> ports_;
  Controller controller_;
  ProducerIds producer_ids_;
};

}  // namespace

Task<Result<std::unique_ptr<Engine>>> Engine::open(Shards shards, Settings settings) {
  const std::string path(settings.text(Setting::kLogDirs));
  const NodeId node{static_cast<int32_t>(settings.number(Setting::kNodeId))};
  auto directory = co_await DataDirectory::claim(*shards.front(), path, node);
  MR_CO_TRY(directory);
  auto engine = std::make_unique<ShardedEngine>(shards, settings, std::move(*directory));
  const auto started = co_await engine->start();
  if (!started) {
    MR_CO_TRY(co_await engine->close());
    co_return started.error();
  }
  co_return std::unique_ptr<Engine>(std::move(engine));
}

}  // namespace millrace
