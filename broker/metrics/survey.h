#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "broker/group/coordinators.h"
#include "broker/metrics/exposition.h"
#include "engine/api/engine.h"

namespace millrace {

/// What the shards have to be asked for. It is a copy, for any thread, and not of one moment.
struct Survey {
  struct GroupStatus {
    std::string name;
    size_t members = 0;
    std::vector<std::pair<TopicPartition, int64_t>> offsets;
  };

  /// Awaited on shard 0. The shards do it in short steps.
  static Task<Survey> take(Shards shards, Engine& engine, Coordinators& coordinators);

  void write(Exposition& page) const;

  Catalog catalog;
  std::vector<DirectoryUsage> directories;
  std::vector<std::vector<ReplicaStatus>> replicas;  ///< By shard.
  std::vector<GroupStatus> groups;
};

}  // namespace millrace
