#include "library/home.h"

#include "broker/group/tenure.h"

namespace millrace::library {

Result<const Topic*> topic_of(const Catalog& catalog, PartitionId id) {
  const Topic* const topic = catalog.find(id.topic);
  if (topic == nullptr || !topic->has(id.index)) {
    return Error{ErrorCode::kNotFound, "the topic has been deleted"};
  }
  return topic;
}

Result<const Topic*> led_topic_of(const Catalog& catalog, PartitionId id) {
  Result<const Topic*> topic = topic_of(catalog, id);
  if (!topic || tenure_of(catalog, *topic, id.index)) {
    return topic;
  }
  const NodeId leader = (*topic)->replication[id.index.value].leader;
  const bool is_elsewhere = leader != kNoNode && leader != catalog.node_id;
  return make_error(
      ErrorCode::kNotLeader, "partition {} of {} {}", id.index.value, (*topic)->name,
      is_elsewhere ? fmt::format("is led by node {}", leader.value) : "has no leader at present");
}

Outcome located(const Catalog& catalog, PartitionId id, Outcome outcome) {
  if (const Result<const Topic*> topic = topic_of(catalog, id)) {
    const Replication& replication = (*topic)->replication[id.index.value];
    const PartitionRef& partition = (*topic)->partitions[id.index.value];
    outcome.node = replication.leader.value;
    outcome.epoch = replication.epoch.value;
    outcome.shard = partition.is_local() ? static_cast<int32_t>(partition.owner.value) : -1;
  }
  return outcome;
}

Result<const Topic*> Home::topic_of(PartitionId id) const {
  Result<const Topic*> topic = led_topic_of(port.catalog(), id);
  if (topic && (*topic)->partitions[id.index.value].owner != shard.id) {
    return Error{ErrorCode::kNotLeader, "the partition has just moved to another shard; try again"};
  }
  return topic;
}

Result<PartitionRef> Home::partition(PartitionId id) const {
  const Result<const Topic*> topic = topic_of(id);
  MR_TRY(topic);
  return (*topic)->partitions[id.index.value];
}

}  // namespace millrace::library
