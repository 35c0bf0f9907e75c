#pragma once

#include <optional>
#include <set>
#include <string>

#include "core/base/uuid.h"
#include "core/io/shard_context.h"
#include "engine/adoption/objections.h"

namespace millrace {

/// What the folder of one of Kafka's partitions holds.
struct PartitionFindings {
  std::optional<Uuid> topic;
  LeaderEpoch largest_epoch;  ///< That a batch has, or a client may have seen.
  Offset end;
  std::set<Objection> objections;
};

/// Reads the folder's listing, the header of each batch, and all of the last segment. The checksums
/// of the others are left to recovery, which cuts nothing off those.
Task<Result<PartitionFindings>> check_kafka_partition(ShardContext& shard, std::string path);

}  // namespace millrace
