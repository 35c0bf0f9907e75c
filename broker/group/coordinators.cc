#include "broker/group/coordinators.h"

namespace millrace {
namespace {

Task<KafkaError> no_coordinator() {
  co_return KafkaError::kNotCoordinator;
}

Task<KafkaError> forget_at(Coordinator& coordinator, std::string_view topic) {
  const Task<> forgetting = coordinator.forget_topic(std::string(topic));
  co_await forgetting;
  co_return KafkaError::kNone;
}

PartitionIndex partition_of(const Topic& offsets, std::string_view group) {
  return {offsets_partition_of(group, static_cast<int32_t>(offsets.partitions.size()))};
}

}  // namespace

NodeId coordinator_of(const Catalog& catalog, std::string_view group) {
  const Topic* const topic = catalog.find(kOffsetsTopic);
  return topic == nullptr ? kNoNode : topic->replication[partition_of(*topic, group).value].leader;
}

Coordinators::Coordinators(Shards shards, Engine& engine, const Settings& settings)
    : settings_(settings),
      census_{static_cast<size_t>(settings.number(Setting::kMaxGroups))},
      running_(shards.front()->scheduler) {
  for (ShardContext* const shard : shards) {
    seats_.emplace_back(*shard, engine.port(shard->id), settings, census_);
  }
}

void Coordinators::start() {
  for (CoordinatorSeats& seats : seats_) {
    running_.spawn(seats_.front().shard().mailbox.run_on(seats.shard().id, seats.run()));
  }
}

Task<> Coordinators::stop() {
  for (CoordinatorSeats& seats : seats_) {
    running_.spawn(seats_.front().shard().mailbox.run_on(seats.shard().id, seats.stop()));
  }
  return running_.drain();
}

Task<Result<void>> Coordinators::create_offsets_topic(ShardId from) {
  TopicSpec spec;
  spec.name = kOffsetsTopic;
  spec.partition_count =
      static_cast<int32_t>(settings_.number(Setting::kOffsetsTopicNumPartitions));
  if (catalog(from).clustered) {
    spec.replica_count =
        static_cast<int32_t>(settings_.number(Setting::kOffsetsTopicReplicationFactor));
    if (std::ssize(catalog(from).nodes) < spec.replica_count) {
      co_return make_error(ErrorCode::kInvalidReplicaCount,
                           "groups need {} nodes to keep their offsets, and the cluster has {}; "
                           "start more, or lower offsets.topic.replication.factor",
                           spec.replica_count, catalog(from).nodes.size());
    }
  }
  spec.overrides["cleanup.policy"] = "compact";
  spec.overrides["compression.type"] = "producer";
  spec.overrides["segment.bytes"] =
      std::to_string(settings_.number(Setting::kOffsetsTopicSegmentBytes));
  const auto created = co_await seats_[from.value].port().create_topic(spec, false);
  co_return created || created.error().code == ErrorCode::kAlreadyExists ? Result<void>{}
                                                                         : created.error();
}

Task<Result<void>> Coordinators::prepare(ShardId from) {
  const Topic* const topic = offsets_topic(from);
  if (topic == nullptr) {
    co_return co_await create_offsets_topic(from);
  }
  if (topic->settings.compacts() && !topic->settings.deletes()) {
    co_return Result<void>{};
  }
  OverridesChange change;
  change.names = {"cleanup.policy"};
  change.apply = [](TopicOverrides& overrides) {
    overrides["cleanup.policy"] = "compact";
    return Result<void>{};
  };
  co_return co_await seats_[from.value].port().alter_topic(topic->id, change, false);
}

Task<KafkaError> Coordinators::visit(ShardId from, std::string_view group, const Work& work) {
  const Topic* const topic = offsets_topic(from);
  if (topic == nullptr) {
    return no_coordinator();  // The client looks for one, which makes the topic.
  }
  return visit_partition(from, partition_of(*topic, group), work);
}

Task<KafkaError> Coordinators::visit_all(ShardId from, const Work& work) {
  KafkaError outcome = KafkaError::kNone;
  for (PartitionIndex index{0}; offsets_topic(from) != nullptr && offsets_topic(from)->has(index);
       ++index.value) {
    if (tenure_of(catalog(from), offsets_topic(from), index)) {
      const KafkaError error = co_await visit_partition(from, index, work);
      outcome = error == KafkaError::kNone ? outcome : error;
    }
  }
  co_return outcome;
}

Task<> Coordinators::forget_topic(ShardId from, std::string_view topic) {
  if (!catalog(from).clustered) {
    const Work forget = [topic](Coordinator& coordinator) { return forget_at(coordinator, topic); };
    co_await visit_all(from, forget);
  }
}

// The owner looks again, in a catalog that may be a step ahead.
Task<KafkaError> Coordinators::visit_partition(ShardId from, PartitionIndex index,
                                               const Work& work) {
  const std::optional<Tenure> tenure = tenure_of(catalog(from), offsets_topic(from), index);
  if (!tenure) {
    return no_coordinator();
  }
  return seats_[from.value].shard().mailbox.run_on(
      tenure->owner, seats_[tenure->owner.value].work_on(index, work));
}

}  // namespace millrace
