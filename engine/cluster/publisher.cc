#include "engine/cluster/publisher.h"

#include <utility>

#include "core/io/broadcast.h"
#include "engine/controller/topic_rules.h"
#include "storage/options.h"

namespace millrace {

namespace {

bool acknowledges_unsynced(const TopicImage& topic) {
  return LogOptions::from(topic.settings).durability == Sync::kNo;
}

}  // namespace

Publisher::Publisher(ClusterContext& context, const Holdings& holdings, Doubts& doubts)
    : context_(context),
      holdings_(holdings),
      doubts_(doubts),
      changes_(context.mirror),
      turn_(context.home().scheduler, 1),
      published_(context.home().scheduler) {}

Task<> Publisher::run() {
  while (true) {
    const bool running = co_await changes_.wait();
    if (!running) {
      co_return;
    }
    co_await flush();
  }
}

Task<> Publisher::flush() {
  const Semaphore::Permit turn = co_await turn_.acquire();
  changes_.nodes = false;
  const std::set<Uuid> topics = std::exchange(changes_.topics, {});
  co_await record_doubts(topics);
  CatalogUpdate update = describe_nodes();
  for (const Uuid id : topics) {
    describe_topic(id, update);
  }
  const auto apply = [&](ShardId id) { return context_.shards[id.value]->apply(update); };
  [[maybe_unused]] const Result<void> applied = co_await on_every_shard(context_.contexts, apply);
  published_.notify();
}

Task<bool> Publisher::await(std::function<bool(const Catalog&)> holds, Instant deadline) {
  while (true) {
    {
      const Semaphore::Permit turn = co_await turn_.acquire();
      if (const bool is_so = holds(context_.shards.front()->catalog());
          is_so || context_.now() >= deadline) {
        co_return is_so;
      }
    }
    co_await published_.wait_until(deadline);
  }
}

Task<> Publisher::resign() {
  resigned_ = true;
  changes_.topics.merge(context_.mirror.topic_ids());
  return flush();
}

Task<> Publisher::record_doubts(const std::set<Uuid>& topics) {
  std::set<Uuid> unsynced;
  for (const Uuid id : topics) {
    if (const TopicImage* const topic = context_.mirror.find(id);
        topic != nullptr && acknowledges_unsynced(*topic)) {
      unsynced.insert(id);
    }
  }
  const Result<void> recorded = co_await doubts_.add(std::move(unsynced));
  if (!recorded) {
    context_.home().logger.warn("{}; topics with durability=write are synced for now",
                                recorded.error().message);
  }
}

CatalogUpdate Publisher::describe_nodes() const {
  CatalogUpdate update{.controller = context_.mirror.controller().node,
                       .life = context_.membership.life()};
  for (const auto& [id, node] : context_.mirror.nodes()) {
    update.peers[id] = {.endpoint = node.peers,
                        .shard_count = node.shard_count,
                        .epoch = node.epoch,
                        .serving = node.status == NodeStatus::kServing};
    if (node.status != NodeStatus::kStarting && !node.clients.empty()) {
      update.nodes.push_back({id, node.clients, node.rack});
    }
  }
  return update;
}

void Publisher::describe_topic(Uuid id, CatalogUpdate& update) const {
  if (const auto held = holdings_.topics.find(id); held != holdings_.topics.end()) {
    for (PartitionIndex index{0}; held->second.has(index); ++index.value) {
      if (const PartitionRef replica = held->second.partitions[index.value]; replica.is_local()) {
        update.postings.push_back(posting_of({id, index}, replica));
      }
    }
  }

  const TopicImage* const image = context_.mirror.find(id);
  if (image == nullptr) {
    update.gone.push_back(id);
    return;
  }
  const auto topic =
      std::make_shared<Topic>(make_topic(image->name, id, image->entry.overrides, image->settings));
  if (acknowledges_unsynced(*image) && !doubts_.has(id)) {
    MR_ASSERT(topic->settings.set("durability", "fsync"));
  }
  for (PartitionIndex index{0}; index.value < std::ssize(image->states); ++index.value) {
    const auto& state = image->states[index.value];
    topic->partitions.push_back(holdings_.find({id, index}));
    topic->replication.push_back(
        state ? static_cast<const Replication&>(state->record)
              : Replication{.replicas = image->entry.assignment[index.value]});
  }
  update.topics.push_back(topic);
}

Posting Publisher::posting_of(PartitionId id, PartitionRef replica) const {
  const Versioned<PartitionState>* const found = context_.mirror.find(id);
  const NodeId self = context_.self();
  if (found == nullptr || holdings_.concerns.contains(id) ||
      !contains(found->record.replicas, self)) {
    return {.replica = replica};
  }
  // Followers may hold records of this epoch that an earlier process had sent and not yet stored.
  const PartitionState& state = found->record;
  if (state.leader == self && (state.leader_life < context_.membership.first_life() ||
                               (resigned_ && state.in_sync.size() > 1))) {
    return {.replica = replica};
  }
  Posting posting{.replica = replica,
                  .leader = state.leader,
                  .epoch = state.epoch,
                  .version = found->version,
                  .replicas = state.replicas,
                  .in_sync = state.in_sync,
                  .in_sync_min = state.in_sync_min};
  std::erase_if(posting.replicas, [&](NodeId node) { return contains(state.offline, node); });
  return posting;
}

}  // namespace millrace
