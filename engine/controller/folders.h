#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "engine/controller/topic_record.h"
#include "engine/directory/directories.h"
#include "engine/shard/log_plan.h"

// The folders of a topic's partitions, which a user may have moved while the node was stopped.

namespace millrace {

using PartitionKeys = std::set<uint64_t>;  ///< Those of PartitionRef.

struct PlacedTopic {
  TopicRecord record;                  ///< Says where the folders were.
  std::shared_ptr<const Topic> topic;  ///< Says where they are.
};

/// For each partition, the online directory that held its folder at the start, or kNoDirectory.
/// kConflict if two did.
Task<Result<std::vector<uint32_t>>> find_folders(Disk& disk, const Directories& directories,
                                                 const TopicRecord& topic);

/// One for each partition whose directory is known.
std::vector<LogPlan> plan_logs(const Directories& directories, std::span<const PlacedTopic> topics);

/// Durably gives the topic's id to the folders in one directory that Kafka left without it.
Task<Result<void>> label_folders(ShardContext& shard, const Directories& directories,
                                 uint32_t directory, std::span<const PlacedTopic> topics);

/// Durably removes the folders that are in online directories, and takes them out of the record.
/// Only a topic that a user has deleted loses any records.
Task<Result<void>> remove_folders(ShardContext& shard, Directories& directories,
                                  TopicRecord& topic);

}  // namespace millrace
