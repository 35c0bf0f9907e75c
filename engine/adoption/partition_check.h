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
  LeaderEpoch largest_epoch;
  Offset end;
  std::set<Objection> objections;
};

/// Reads the folder's listing and the header of each batch. Checksums are left to recovery.
Task<Result<PartitionFindings>> check_kafka_partition(ShardContext& shard, std::string path);

}  // namespace millrace
