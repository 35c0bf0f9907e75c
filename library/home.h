#pragma once

#include "core/io/shard_context.h"
#include "engine/api/port.h"
#include "library/outcome.h"

namespace millrace::library {

/// kNotFound if the topic has been deleted.
Result<const Topic*> topic_of(const Catalog& catalog, PartitionId id);

/// The same, and kNotLeader unless this node leads the partition.
Result<const Topic*> led_topic_of(const Catalog& catalog, PartitionId id);

/// `outcome`, with where the partition is.
Outcome located(const Catalog& catalog, PartitionId id, Outcome outcome);

/// A shard, and its way into the engine.
struct Home {
  ShardContext& shard;
  Port& port;

  /// As led_topic_of(), for this very shard. The topic is good until the caller next suspends.
  [[nodiscard]] Result<const Topic*> topic_of(PartitionId id) const;
  [[nodiscard]] Result<PartitionRef> partition(PartitionId id) const;

  /// The end of a wait from now on. A negative one has none.
  [[nodiscard]] Instant after(int32_t wait_ms) const {
    return wait_ms < 0 ? kNever : shard.clock.now() + std::chrono::milliseconds(wait_ms);
  }
};

}  // namespace millrace::library
