#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <algorithm>
#include "core/base/ids.h"
#include "core/base/uuid.h"
#include "core/io/network.h"
#include "core/record/batch_checker.h"
#include "core/settings/settings.h"

namespace millrace {

/// That of a partition which the start found in no directory.
constexpr uint32_t kNoDirectory = UINT32_MAX;

/// Usually the text of a Uuid, but Kafka takes any.
struct ClusterId {
  std::string value;

  [[nodiscard]] const std::string& text() const { return value; }
  friend bool operator==(const ClusterId&, const ClusterId&) = default;
};

/// Names this node's replica of a partition while the engine runs. A topic made again under the
/// same name gets new ones.
struct PartitionRef {
  uint64_t key = 0;  ///< 0 if this node has no replica.
  ShardId owner;
  uint32_t directory = kNoDirectory;  ///< By its place in `log.dirs`.

  [[nodiscard]] bool is_local() const { return key != 0; }
};

using NodeList = std::vector<NodeId>;

constexpr size_t kReplicasMax = 16;

inline bool contains(const NodeList& nodes, NodeId node) {
  return std::ranges::find(nodes, node) != nodes.end();
}

/// Who holds a partition, and who leads it.
struct Replication {
  NodeId leader = kNoNode;
  LeaderEpoch epoch = kNoEpoch;
  NodeList replicas;  ///< The preferred leader comes first.
  NodeList in_sync;
  NodeList eligible;  ///< No longer in sync, but known to hold every committed record.
  NodeList offline;   ///< Their storage has failed, or is damaged.
  /// While the partition is being reassigned: the replicas that it had, and those that it is to
  /// have. `replicas` then includes both.
  NodeList origin;
  NodeList target;

  friend bool operator==(const Replication&, const Replication&) = default;
};

/// Never changes once published: any change makes a new object.
struct Topic {
  std::string name;
  Uuid id;
  TopicOverrides overrides;
  Settings settings;  ///< The node's, with the overrides applied.
  BatchRules rules;
  std::vector<PartitionRef> partitions;
  std::vector<Replication> replication;  ///< For each of the partitions.

  [[nodiscard]] bool has(PartitionIndex index) const {
    return index.value >= 0 && static_cast<size_t>(index.value) < partitions.size();
  }
};

/// Where the clients of one of a node's listeners are to connect.
struct FrontAddress {
  void fields(auto visit) { visit(listener, endpoint); }

  std::string listener;
  Endpoint endpoint;

  friend bool operator==(const FrontAddress&, const FrontAddress&) = default;
};

using FrontAddresses = std::vector<FrontAddress>;

struct NodeInfo {
  NodeId id;
  FrontAddresses addresses;  ///< As its front has announced them.
  std::string rack;

  friend bool operator==(const NodeInfo&, const NodeInfo&) = default;
};

/// What one shard knows of the cluster and its topics. Other shards and nodes may be a step ahead.
struct Catalog {
  ClusterId cluster_id;
  NodeId node_id;
  bool clustered = false;  ///< If not, this node stands alone, and leads everything.
  NodeId controller = kNoNode;
  std::vector<NodeInfo> nodes;  ///< Those that take clients, by id.
  std::map<std::string, std::shared_ptr<const Topic>, std::less<>> topics;
  std::map<Uuid, const Topic*> topics_by_id;

  /// Null if there is none. The pointer is good until the caller next suspends.
  [[nodiscard]] const Topic* find(std::string_view name) const {
    const auto found = topics.find(name);
    return found == topics.end() ? nullptr : found->second.get();
  }
  [[nodiscard]] const Topic* find(Uuid id) const {
    const auto found = topics_by_id.find(id);
    return found == topics_by_id.end() ? nullptr : found->second;
  }
};

}  // namespace millrace
