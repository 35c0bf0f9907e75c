#include "engine/api/engine.h"

#include <functional>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "core/io/broadcast.h"
#include "engine/adoption/adoption.h"
#include "engine/cluster/cluster_node.h"
#include "engine/cluster/joining.h"
#include "engine/controller/controller.h"
#include "engine/controller/producer_ids.h"
#include "engine/controller/user_store.h"
#include "engine/shard/shard_port.h"
#include "engine/start/recovery.h"
#include "engine/start/report.h"
#include "engine/start/stored_topics.h"

namespace millrace {

namespace {

/// Those in the metadata, or those that Kafka has left in directories that are new to us.
Task<Result<std::vector<TopicRecord>>> find_topics(Shards contexts, Directories& directories) {
  TopicStore store(directories.metadata());
  auto finding = directories.metadata().is_new() ? find_kafka_topics(contexts, directories)
                                                 : store.list(TopicState::kLive);
  co_return co_await finding;
}

Task<Result<void>> claim(Directories& directories, std::span<const TopicRecord> topics) {
  std::set<Uuid> occupied;
  std::vector<MetadataChange> changes;
  for (const TopicRecord& topic : topics) {
    for (const PartitionRecord& partition : topic.partitions) {
      if (partition.has_folder()) {
        occupied.insert(partition.directory);
      }
    }
    if (directories.metadata().is_new()) {
      changes.push_back(TopicStore::addition(topic, TopicState::kLive));
    }
  }
  return directories.claim(std::move(occupied), std::move(changes));
}

/// Takes the directories into use, as a cluster's if the settings name one.
Task<Result<void>> settle_in(Shards contexts, const Settings& settings, StandIns stand_ins,
                             Directories& directories, ClusterLinks& links) {
  MR_CO_TRY(co_await directories.examine());
  const auto topics = co_await find_topics(contexts, directories);
  MR_CO_TRY(topics);
  if (!settings.clustered()) {
    MR_CO_TRY(co_await check_stands_alone(directories));
    co_return co_await claim(directories, *topics);
  }
  MR_CO_TRY(co_await join_cluster(contexts, settings, stand_ins, directories, *topics, links));
  MR_CO_TRY(co_await claim(directories, *topics));
  co_return co_await bring_topics(directories, *links.membership);
}

class ShardedEngine final : public Engine {
 public:
  ShardedEngine(Shards contexts, Settings settings)
      : contexts_(contexts),
        settings_(std::move(settings)),
        directories_(std::make_unique<Directories>(home(), settings_)),
        shards_(contexts.size()),
        ports_(contexts.size()),
        failures_(home().scheduler) {}

  /// Either way close() follows.
  Task<Result<void>> start(StandIns stand_ins) {
    MR_CO_TRY(co_await settle_in(contexts_, settings_, stand_ins, *directories_, links_));
    MR_CO_TRY(settings_.set("node.id", std::to_string(directories_->node_id().value)));
    TopicStore& store = store_.emplace(directories_->metadata());
    Provisioner& provisioner = provisioner_.emplace(contexts_, shards_, *directories_, store);
    if (settings_.clustered()) {
      cluster_.emplace(contexts_, shards_, settings_, links_, *directories_, store, provisioner);
      producer_ids_.emplace(home(), *links_.membership);
      users_.emplace(*links_.membership, &cluster_->mirror().users());
    } else {
      controller_.emplace(contexts_, shards_, settings_, store, provisioner);
      producer_ids_.emplace(home(), directories_->metadata());
      users_.emplace(directories_->metadata());
    }
    const auto make = [this](ShardId id) { return make_shard(id); };
    MR_CO_TRY(co_await on_every_shard(contexts_, make));

    const auto stored = co_await load_topics(home().logger, settings_, store, provisioner);
    MR_CO_TRY(stored);
    if (!cluster_) {
      MR_CO_TRY(co_await recover(*stored));
      co_return co_await controller_->start(*stored);
    }
    MR_CO_TRY(co_await cluster_->load(*stored));
    MR_CO_TRY(co_await recover(*stored));
    MR_CO_TRY(co_await cluster_->start(*stored));
    // So that there is a block of them to give out while ZooKeeper is away.
    [[maybe_unused]] const Result<ProducerId> first = co_await producer_ids_->next();
    co_return Result<void>{};
  }

  [[nodiscard]] Port& port(ShardId shard) override { return *ports_[shard.value]; }
  [[nodiscard]] Users& users() override { return *users_; }
  [[nodiscard]] const Settings& settings() const override { return settings_; }
  [[nodiscard]] const LinkBoard& links() const override { return links_.board; }

  Task<Result<void>> announce(FrontAddresses addresses) override {
    return cluster_ ? cluster_->announce(std::move(addresses))
                    : controller_->announce(std::move(addresses));
  }

  Task<> hand_over() override {
    if (cluster_) {
      co_await cluster_->hand_over();
    }
  }

  Task<Result<void>> close() override {
    const Task<> leaving = cluster_ ? cluster_->stop() : links_.close();
    co_await leaving;
    Result<void> outcome;
    if (shards_.front()) {
      Result<void> closed = co_await close_shards();
      outcome = std::move(closed);
    }
    if (links_.transport) {
      co_await links_.transport->close();
    }
    if (outcome && cluster_) {
      Result<void> noted = co_await cluster_->note_clean_stop();
      outcome = std::move(noted);
    }
    directories_.reset();
    co_return outcome;
  }

 private:
  [[nodiscard]] ShardContext& home() const { return *contexts_.front(); }

  Task<Result<void>> recover(std::span<const PlacedTopic> stored) {
    const DoubtRecorder doubt =
        cluster_ ? std::bind_front(&Doubts::add, &cluster_->doubts()) : DoubtRecorder();
    const auto held_back =
        co_await recover_directories(contexts_, shards_, *directories_, settings_, stored, doubt);
    MR_CO_TRY(held_back);
    MR_CO_TRY(co_await record_folders(home().logger, *directories_, *store_, stored, *held_back));
    report_start(home().logger, *directories_, stored);

    const std::vector<uint32_t> online = directories_->online();
    directories_->on_failure = [this](uint32_t directory, const Error& cause) {
      failures_.spawn(fail_stores(directory, cause));
    };
    const auto start = [&](ShardId id) { return start_shard(id, online); };
    co_return co_await on_every_shard(contexts_, start);
  }

  Task<Result<void>> close_shards() {
    const auto quieten = [this](ShardId id) { return shards_[id.value]->stop_reporting(); };
    MR_CO_TRY(co_await on_every_shard(contexts_, quieten));
    MR_CO_TRY(co_await failures_.finish());
    directories_->on_failure = nullptr;
    const auto close = [this](ShardId id) { return close_shard(id); };
    co_return co_await on_every_shard(contexts_, close);
  }

  // These three run on shard `id`, so that its memory comes from there and goes back there.

  Task<Result<void>> make_shard(ShardId id) {
    shards_[id.value] = std::make_unique<Shard>(*contexts_[id.value], directories_->all().size(),
                                                Catalog{.cluster_id = directories_->cluster_id(),
                                                        .node_id = directories_->node_id(),
                                                        .clustered = settings_.clustered()});
    if (cluster_) {
      cluster_->equip(*shards_[id.value]);
    }
    co_return Result<void>{};
  }

  Task<Result<void>> start_shard(ShardId id, std::span<const uint32_t> online) {
    Shard& shard = *shards_[id.value];
    Admin& admin = cluster_ ? cluster_->admin() : *controller_;
    ports_[id.value] =
        std::make_unique<ShardPort>(shard, shards_, *directories_, admin, *producer_ids_);
    const Shard::FailureReport report = std::bind_front(&ShardedEngine::fail_directory, this);
    co_return co_await shard.start(online, report);
  }

  Task<Result<void>> close_shard(ShardId id) {
    ports_[id.value].reset();
    const std::unique_ptr<Shard> shard = std::move(shards_[id.value]);
    co_return co_await shard->close();
  }

  // A store that fails tells shard 0, which tells the directory's other stores.

  Task<> fail_directory(uint32_t directory, Error cause) {
    directories_->fail(directory, cause);
    co_return;
  }

  Task<Result<void>> fail_stores(uint32_t directory, Error cause) {
    const auto fail = [&](ShardId id) { return shards_[id.value]->fail(directory, cause); };
    co_return co_await on_every_shard(contexts_, fail);
  }

  Shards contexts_;
  Settings settings_;
  std::unique_ptr<Directories> directories_;
  ClusterLinks links_;
  std::vector<std::unique_ptr<Shard>> shards_;
  std::vector<std::unique_ptr<ShardPort>> ports_;
  FanOut failures_;

  // Made once the directories are in use. There is either a controller or a cluster.
  std::optional<TopicStore> store_;
  std::optional<Provisioner> provisioner_;
  std::optional<Controller> controller_;
  std::optional<ClusterNode> cluster_;
  std::optional<ProducerIds> producer_ids_;
  std::optional<UserStore> users_;
};

}  // namespace

Task<Result<std::unique_ptr<Engine>>> Engine::open(Shards shards, Settings settings,
                                                   StandIns stand_ins) {
  auto engine = std::make_unique<ShardedEngine>(shards, std::move(settings));
  const auto started = co_await engine->start(stand_ins);
  if (!started) {
    MR_CO_TRY(co_await engine->close());
    co_return started.error();
  }
  co_return std::unique_ptr<Engine>(std::move(engine));
}

Task<Result<void>> Engine::with_users(Shards shards, Settings settings,
                                      std::function<Task<Result<void>>(Users&)> work) {
  const StandIns none;
  ClusterLinks links;
  if (!settings.clustered()) {
    Directories directories(*shards.front(), settings);
    MR_CO_TRY(co_await settle_in(shards, settings, none, directories, links));
    UserStore users(directories.metadata());
    co_return co_await work(users);
  }
  Result<void> outcome = co_await links.connect(*shards.front(), settings, none);
  if (outcome) {
    UserStore users(*links.membership);
    Result<void> done = co_await work(users);
    outcome = std::move(done);
  }
  co_await links.close();
  co_return outcome;
}

}  // namespace millrace
