#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/runtime/semaphore.h"
#include "engine/controller/admin.h"
#include "engine/controller/provisioner.h"
#include "engine/controller/topic_store.h"
#include "engine/shard/shard.h"

namespace millrace {

/// Makes, alters and deletes the topics of a node that stands alone, one at a time.
class Controller final : public Admin {
 public:
  Controller(Shards contexts, EngineShards shards, const Settings& settings, TopicStore& store,
             Provisioner& provisioner);

  /// Gives the shards their catalogs.
  Task<Result<void>> start(std::span<const PlacedTopic> stored);
  Task<Result<void>> announce(FrontAddresses addresses);

  Task<Result<std::shared_ptr<const Topic>>> create_topic(TopicSpec spec, bool dry_run) override;
  Task<Result<void>> add_partitions(Uuid id, Growth growth, bool dry_run) override;
  Task<Result<void>> alter_topic(Uuid id, OverridesChange change, bool dry_run) override;
  Task<Result<void>> delete_topic(Uuid id) override;
  Task<std::vector<Result<void>>> elect_leaders(std::vector<PartitionId> partitions,
                                                Election election) override;
  Task<std::vector<Result<void>>> reassign(std::vector<Reassignment> moves) override;

 private:
  [[nodiscard]] Result<std::shared_ptr<const Topic>> find(Uuid id) const;
  [[nodiscard]] Result<void> check(const TopicSpec& spec) const;
  [[nodiscard]] Result<void> check_exists(PartitionId partition) const;
  [[nodiscard]] NodeId self() const { return shards_.front()->catalog().node_id; }
  [[nodiscard]] NodeList nodes() const { return {self()}; }
  void lead_all(Topic& topic, const TopicRecord& record) const;
  [[nodiscard]] Result<std::shared_ptr<Topic>> describe(const TopicRecord& record) const;

  Task<Result<void>> publish(std::shared_ptr<const Topic> topic);
  Task<Result<void>> publish(CatalogUpdate update);

  [[nodiscard]] ShardContext& home() const { return *contexts_.front(); }

  Shards contexts_;
  EngineShards shards_;
  const Settings& settings_;
  TopicStore& store_;
  Provisioner& provisioner_;
  Semaphore turn_;
  std::vector<NodeInfo> nodes_;
};

}  // namespace millrace
