#include "engine/cluster/cluster_node.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "core/io/small_files.h"
#include "engine/cluster/last_start.h"
#include "engine/some_of.h"

namespace millrace {

namespace {

constexpr Duration kHandOverPatience = std::chrono::seconds(5);
constexpr Duration kStartPause = std::chrono::milliseconds(50);

/// Whether no other node waits for this one any more.
bool is_relieved(const Catalog& catalog) {
  const auto is_needed = [&](const Replication& replication) {
    return replication.in_sync.size() > 1 && contains(replication.in_sync, catalog.node_id);
  };
  return std::ranges::none_of(catalog.topics, [&](const auto& entry) {
    return std::ranges::any_of(entry.second->replication, is_needed);
  });
}

}  // namespace

ClusterNode::ClusterNode(Shards contexts, EngineShards shards, const Settings& settings,
                         ClusterLinks& links, Directories& directories, TopicStore& store,
                         Provisioner& provisioner)
    : links_(links),
      directories_(directories),
      mirror_(*contexts.front(), settings),
      context_{contexts, shards, settings, *links.membership, mirror_},
      doubts_(directories.metadata()),
      steward_(context_, holdings_),
      publisher_(context_, holdings_, doubts_),
      quartermaster_(context_, holdings_, publisher_, store, provisioner),
      controller_(context_),
      admin_(context_, publisher_),
      tasks_(contexts.front()->scheduler) {}

void ClusterNode::equip(Shard& shard) {
  shard.replicate(context_.settings, *links_.transport, std::bind_front(&Steward::take, &steward_));
}

Task<Result<void>> ClusterNode::load(std::span<const PlacedTopic> stored) {
  std::set<Uuid> ids;
  for (const PlacedTopic& placed : stored) {
    holdings_.topics.emplace(placed.record.id, *placed.topic);
    ids.insert(placed.record.id);
  }
  MR_CO_TRY(co_await doubts_.load());
  for (const DataDirectory& directory : directories_.all()) {
    if (directory.failure) {
      context_.home().logger.warn(
          "if {} is lost for good, start once without it in log.dirs, and its replicas are fetched "
          "from the other nodes",
          directory.path());
    } else if (directory.was_repaired()) {
      MR_CO_TRY(co_await doubts_.add(ids));
      const std::string mark = join_path(directory.path(), kRepairedFile);
      MR_CO_TRY(co_await context_.home().disk.remove_file(mark));
    }
  }
  co_return Result<void>{};
}

template <class T>
Task<Result<T>> ClusterNode::persist(const std::function<Task<Result<T>>()>& attempt,
                                     Instant deadline) {
  while (true) {
    const Task<Result<T>> task = attempt();
    Result<T> outcome = co_await task;
    if (outcome || context_.now() >= deadline ||
        (outcome.error().code != ErrorCode::kUnavailable &&
         outcome.error().code != ErrorCode::kConflict)) {
      co_return outcome;
    }
    co_await context_.home().scheduler.sleep_for(kStartPause);
  }
}

Task<Result<void>> ClusterNode::start(std::span<const PlacedTopic> stored) {
  const Instant deadline = start_deadline();
  tasks_.spawn(keep_mirror());
  const std::function<bool()> is_loaded = [this] { return mirror_.is_loaded(); };
  MR_CO_TRY(co_await await_mirror(is_loaded, deadline));
  MetadataStore& local = directories_.metadata();
  const std::function<Task<Result<bool>>()> compare = [&] {
    return has_missed_a_start(local, context_.membership, context_.self());
  };
  const Result<bool> is_stale = co_await persist(compare, deadline);
  MR_CO_TRY(is_stale);
  if (*is_stale && !stored.empty()) {
    context_.home().logger.warn(
        "this node has run with other data since it last ran with {}, so those replicas are not "
        "counted on until they have caught up",
        context_.settings.text(Setting::kLogDirs));
  }
  const std::function<bool(Uuid)> is_doubted = [&](Uuid id) {
    return *is_stale || doubts_.has(id);
  };
  co_await steward_.survey(stored, directories_, is_doubted);
  tasks_.spawn(steward_.run());
  const std::function<bool()> has_told_all = [this] { return steward_.has_told_all(); };
  MR_CO_TRY(co_await await_mirror(has_told_all, deadline));
  const std::function<Task<Result<void>>()> record = [&] {
    return record_start(local, context_.membership, context_.self(), context_.membership.life());
  };
  MR_CO_TRY(co_await persist(record, deadline));
  started_ = true;
  warn_of_unknown_topics();

  links_.transport->start([this](ShardId shard, std::unique_ptr<Channel> channel) {
    context_.shards[shard.value]->replicator().adopt(std::move(channel));
  });
  co_await publisher_.flush();
  tasks_.spawn(publisher_.run());
  tasks_.spawn(quartermaster_.run());
  tasks_.spawn(controller_.run());
  co_return Result<void>{};
}

void ClusterNode::warn_of_unknown_topics() {
  std::vector<std::string> unknown;
  for (const auto& [id, topic] : holdings_.topics) {
    if (mirror_.find(id) == nullptr && !mirror_.tombstones().contains(id)) {
      unknown.push_back(topic.name);
    }
  }
  if (!unknown.empty()) {
    context_.home().logger.warn(
        "the cluster does not know these topics, whose folders are left alone: {}",
        some_of(unknown));
  }
}

Task<Result<void>> ClusterNode::announce(FrontAddresses addresses) {
  const Instant deadline = start_deadline();
  MR_CO_TRY(co_await context_.membership.announce_serving(std::move(addresses), deadline));
  const std::function<bool(const Catalog&)> is_listed = [](const Catalog& catalog) {
    return std::ranges::find(catalog.nodes, catalog.node_id, &NodeInfo::id) != catalog.nodes.end();
  };
  co_await publisher_.await(is_listed, deadline);
  co_return Result<void>{};
}

Task<> ClusterNode::hand_over() {
  if (context_.settings.flag(Setting::kControlledShutdown)) {
    const Instant deadline = context_.now() + kHandOverPatience;
    const Result<void> announced = co_await context_.membership.announce_stopping(deadline);
    const std::function<bool(const Catalog&)> relieved = is_relieved;
    const Instant until = announced ? deadline : Instant::min();
    const bool done = co_await publisher_.await(relieved, until);
    if (!done) {
      context_.home().logger.warn(
          "stopping before the other nodes have taken over: {}",
          announced ? "the controller has not acted in time" : announced.error().message);
    }
  }
  co_await publisher_.resign();
}

Task<> ClusterNode::stop() {
  mirror_.stop();
  co_await links_.close();
  co_await tasks_.drain();
}

Task<Result<void>> ClusterNode::note_clean_stop() {
  if (!started_ || directories_.online().size() < directories_.all().size()) {
    co_return Result<void>{};
  }
  co_return co_await doubts_.clear();
}

Task<> ClusterNode::keep_mirror() {
  while (const std::shared_ptr<ClusterSession> session = context_.membership.session()) {
    co_await mirror_.follow(*session);
    co_await context_.membership.renew();
  }
}

Task<Result<void>> ClusterNode::await_mirror(std::function<bool()> holds, Instant deadline) {
  while (!holds()) {
    if (context_.now() >= deadline) {
      co_return make_error(ErrorCode::kUnavailable,
                           "ZooKeeper at {} has stopped answering; start again once it is back",
                           context_.settings.text(Setting::kZookeeperConnect));
    }
    co_await mirror_.changed().wait_until(deadline);
  }
  co_return Result<void>{};
}

Instant ClusterNode::start_deadline() const {
  return context_.now() + context_.settings.milliseconds(Setting::kZookeeperConnectionTimeoutMs);
}

}  // namespace millrace
