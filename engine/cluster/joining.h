#pragma once

#include <memory>
#include <optional>
#include <span>

#include "engine/api/engine.h"
#include "engine/cluster/membership.h"
#include "engine/controller/topic_record.h"
#include "engine/directory/directories.h"
#include "net/transport.h"

namespace millrace {

// The steps of a start that come before any log is opened. They are awaited on shard 0.

/// A node's ways to the rest of its cluster.
struct ClusterLinks {
  /// Makes `membership`, with a session. It changes nothing but who may use the cluster's store.
  Task<Result<void>> connect(ShardContext& home, const Settings& settings, StandIns stand_ins);

  /// Also after a connect() or join_cluster() that has failed.
  Task<> close();

  std::unique_ptr<ClusterService> zookeeper;  ///< Unless the engine was given another service.
  std::optional<ClusterMembership> membership;
  LinkBoard board;
  std::unique_ptr<Transport> transport;
};

/// Fails if the directories, which have been examined, have been part of a cluster.
Task<Result<void>> check_stands_alone(Directories& directories);

/// Registers the node, and founds the cluster if there is none. Blank directories get its id.
/// `topics` are those that the directories hold. It changes no file, and nothing at all if the
/// directories are of another cluster or the node's id is in use.
Task<Result<void>> join_cluster(Shards shards, const Settings& settings, StandIns stand_ins,
                                Directories& directories, std::span<const TopicRecord> topics,
                                ClusterLinks& links);

/// Gives the cluster the topics and users of a node that has stood alone until now, and marks its
/// directories, which have been claimed, as a cluster's.
Task<Result<void>> bring_topics(Directories& directories, ClusterMembership& membership);

}  // namespace millrace
