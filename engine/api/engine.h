#pragma once

#include <functional>
#include <memory>

#include "core/base/link_board.h"
#include "core/base/result.h"
#include "core/io/shard_context.h"
#include "core/runtime/task.h"
#include "core/settings/settings.h"
#include "engine/api/port.h"
#include "engine/api/users.h"

namespace millrace {

class ClusterService;
class PortDriver;

/// What a test can put in the place of ZooKeeper and DPDK.
struct StandIns {
  ClusterService* service = nullptr;
  PortDriver* ports = nullptr;
};

/// Partitioned logs in data directories, spread over the shards of a Runtime. It knows record
/// batches, and no protocol. The headers of this folder are all that a front may include.
class Engine {
 public:
  /// Locks the directories, making them if need be, and recovers them, or takes them over from
  /// Kafka. One that is out of order is left out if another works. Awaited on shard 0.
  /// The shards must outlive the engine.
  ///
  /// With `zookeeper.connect` it joins that cluster.
  static Task<Result<std::unique_ptr<Engine>>> open(Shards shards, Settings settings,
                                                    StandIns stand_ins = {});

  /// Lends `work` the users that an engine with these settings would have, and opens no log. They
  /// are in ZooKeeper if the settings name one, or else in the directories, which it locks.
  static Task<Result<void>> with_users(Shards shards, Settings settings,
                                       std::function<Task<Result<void>>(Users&)> work);

  /// close() must have finished.
  virtual ~Engine() = default;

  [[nodiscard]] virtual Port& port(ShardId shard) = 0;

  [[nodiscard]] virtual Users& users() = 0;

  /// Those given to open(), with the `node.id` that the directories have. For any thread.
  [[nodiscard]] virtual const Settings& settings() const = 0;

  /// The traffic with each other node.
  [[nodiscard]] virtual const LinkBoard& links() const = 0;

  /// Tells the cluster where this node's front takes clients. It leads nothing before that. An
  /// empty host, which only a node that stands alone accepts, means whichever one a client reached.
  /// Awaited on shard 0.
  virtual Task<Result<void>> announce(FrontAddresses addresses) = 0;

  /// Passes this node's leaderships to others, as far as that can be done in a few seconds. A front
  /// awaits it on shard 0 before it stops taking clients.
  virtual Task<> hand_over() = 0;

  /// Writes everything out, and unlocks the directories. Awaited on shard 0, once every call to a
  /// Port has finished and every loan has ended. An error means that the next start must recover.
  virtual Task<Result<void>> close() = 0;
};

}  // namespace millrace
