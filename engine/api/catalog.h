#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/ids.h"
#include "core/base/uuid.h"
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

/// Names one partition while the engine runs. A topic made again under the same name gets new ones.
struct PartitionRef {
  uint64_t key = 0;
  ShardId owner;
  uint32_t directory = kNoDirectory;  ///< By its place in `log.dirs`.
};

/// Never changes once published: an altered topic is a new object with the same partitions.
struct Topic {
  std::string name;
  Uuid id;
  TopicOverrides overrides;
  Settings settings;  ///< The node's, with the overrides applied.
  BatchRules rules;
  LeaderEpoch leader_epoch;
  std::vector<PartitionRef> partitions;

  [[nodiscard]] bool has(PartitionIndex index) const {
    return index.value >= 0 && static_cast<size_t>(index.value) < partitions.size();
  }
};

/// What one shard knows of the node and its topics.
struct Catalog {
  ClusterId cluster_id;
  NodeId node_id;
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
