#pragma once

#include <memory>

#include "broker/server/door.h"
#include "core/base/result.h"
#include "core/io/shard_context.h"
#include "core/runtime/task.h"
#include "core/settings/settings.h"
#include "engine/api/engine.h"

namespace millrace {

/// Serves an Engine to Kafka clients. Shard 0 accepts connections, and deals them out in turn.
/// It closes at once those that are beyond its ConnectionLimits.
class Broker {
 public:
  /// Listens, and announces the addresses. Awaited on shard 0. The shards and the engine must
  /// outlive the broker. kBusy if a port is taken.
  static Task<Result<std::unique_ptr<Broker>>> start(Shards shards, Engine& engine,
                                                     Settings settings);

  /// stop() must have finished.
  virtual ~Broker() = default;

  /// In the order of `listeners`. For any thread.
  [[nodiscard]] virtual const Doors& doors() const = 0;

  /// Of the first, as it is bound.
  [[nodiscard]] Endpoint endpoint() const { return doors().front()->bound; }

  [[nodiscard]] virtual Coordinators& coordinators() = 0;

  /// Hands over what this node leads. Then it stops accepting, answers the requests in flight
  /// without waiting for more records, and closes every connection. Awaited on shard 0.
  virtual Task<> stop() = 0;
};

}  // namespace millrace
