#pragma once

#include <span>

#include "core/base/ids.h"
#include "core/base/logger.h"
#include "core/base/metrics.h"
#include "core/base/random.h"
#include "core/base/time.h"
#include "core/buffer/buffer_pool.h"
#include "core/io/disk.h"
#include "core/io/network.h"
#include "core/io/offload.h"
#include "core/runtime/mesh.h"
#include "core/runtime/scheduler.h"

namespace millrace {

/// Everything that code on a shard may touch of the world, real or simulated. Other threads may
/// read `metrics`, and nothing else.
struct ShardContext {
  ShardId id;
  Scheduler& scheduler;
  Mailbox& mailbox;
  BufferPool& buffers;
  const Clock& clock;
  Random& random;
  Disk& disk;
  Network& network;
  Offload& offload;  ///< For long computations. It gives way to the shards.
  Metrics& metrics;
  const Logger& logger;
};

/// The shards of one node, by id.
using Shards = std::span<ShardContext* const>;

}  // namespace millrace
