#pragma once

#include <span>

#include "engine/cluster/cluster_admin.h"
#include "engine/cluster/cluster_context.h"
#include "engine/cluster/cluster_controller.h"
#include "engine/cluster/doubts.h"
#include "engine/cluster/holdings.h"
#include "engine/cluster/joining.h"
#include "engine/cluster/publisher.h"
#include "engine/cluster/quartermaster.h"
#include "engine/cluster/steward.h"

namespace millrace {

/// An engine's part in its cluster, from the time that it has joined. It lives on shard 0.
class ClusterNode {
 public:
  ClusterNode(Shards contexts, EngineShards shards, const Settings& settings, ClusterLinks& links,
              Directories& directories, TopicStore& store, Provisioner& provisioner);

  [[nodiscard]] Admin& admin() { return admin_; }
  [[nodiscard]] const Mirror& mirror() const { return mirror_; }
  [[nodiscard]] Doubts& doubts() { return doubts_; }

  /// Makes a new shard replicate. Called there.
  void equip(Shard& shard);

  /// Takes note of the node's replicas, before their logs are opened.
  Task<Result<void>> load(std::span<const PlacedTopic> stored);

  /// Finishes once the cluster knows which of them cannot be counted on, and the shards have their
  /// catalogs.
  Task<Result<void>> start(std::span<const PlacedTopic> stored);

  /// As the Engine's calls of these names.
  Task<Result<void>> announce(FrontAddresses addresses);
  Task<> hand_over();

  /// Leaves the cluster. The shards are closed afterwards.
  Task<> stop();

  /// Once they have been, with every log synced.
  Task<Result<void>> note_clean_stop();

 private:
  Task<> keep_mirror();
  /// Repeats an attempt for as long as the cluster's store is the reason for its failure.
  template <class T>
  Task<Result<T>> persist(const std::function<Task<Result<T>>()>& attempt, Instant deadline);
  Task<Result<void>> await_mirror(std::function<bool()> holds, Instant deadline);
  [[nodiscard]] Instant start_deadline() const;
  void warn_of_unknown_topics();

  ClusterLinks& links_;
  Directories& directories_;
  Mirror mirror_;
  ClusterContext context_;
  Holdings holdings_;
  Doubts doubts_;
  Steward steward_;
  Publisher publisher_;
  Quartermaster quartermaster_;
  ClusterController controller_;
  ClusterAdmin admin_;
  bool started_ = false;
  Gate tasks_;
};

}  // namespace millrace
