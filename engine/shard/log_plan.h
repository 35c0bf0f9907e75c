#pragma once

#include "engine/api/catalog.h"
#include "storage/log/log_state.h"

namespace millrace {

/// What a shard needs to open a partition.
struct LogPlan {
  PartitionRef partition;
  LogSpec spec;
  LeaderEpoch epoch;
  bool moved = false;  ///< From another directory, so that no recovery point here is its own.
};

}  // namespace millrace
