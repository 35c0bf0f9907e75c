#pragma once

#include <deque>
#include <string_view>

#include "broker/group/coordinator_seats.h"
#include "engine/api/engine.h"

namespace millrace {

/// The node that coordinates the group: kNoNode if none does.
NodeId coordinator_of(const Catalog& catalog, std::string_view group);

/// Takes work to the Coordinator of a group. Each call is awaited on the shard `from`.
class Coordinators {
 public:
  /// Called on the coordinator's shard, once that is ready.
  using Work = Coordinator::Work;

  Coordinators(Shards shards, Engine& engine, const Settings& settings);

  /// From now on groups are loaded whenever this node comes to lead their partition, so that their
  /// sessions and offsets expire unasked. Called on shard 0.
  void start();

  /// Awaited on shard 0. Calls that follow yield errors.
  Task<> stop();

  /// Makes the offsets topic if it is missing, and has it compacted if it is not.
  Task<Result<void>> prepare(ShardId from);

  /// Work from one shard reaches a group in the order of the calls.
  Task<KafkaError> visit(ShardId from, std::string_view group, const Work& work);

  /// Those of this node, one after the other. Yields the last error.
  Task<KafkaError> visit_all(ShardId from, const Work& work);

  /// Follows the deletion of a topic, or a group would skip the first records of a new one with the
  /// same name. In a cluster each coordinator sees to that itself, when it hears of the deletion.
  Task<> forget_topic(ShardId from, std::string_view topic);

 private:
  [[nodiscard]] const Catalog& catalog(ShardId from) const {
    return seats_[from.value].port().catalog();
  }
  [[nodiscard]] const Topic* offsets_topic(ShardId from) const {
    return catalog(from).find(kOffsetsTopic);
  }
  Task<Result<void>> create_offsets_topic(ShardId from);
  Task<KafkaError> visit_partition(ShardId from, PartitionIndex index, const Work& work);

  const Settings& settings_;
  GroupCensus census_;
  std::deque<CoordinatorSeats> seats_;  ///< By shard.
  Gate running_;
};

}  // namespace millrace
