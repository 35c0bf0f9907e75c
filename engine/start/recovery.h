#pragma once

#include <span>

#include "engine/controller/folders.h"
#include "engine/shard/shard.h"

namespace millrace {

/// Recovers the online directories, side by side and on all shards, until their stores are ready to
/// start. One that cannot be recovered goes offline; it is an error if none is left. Awaited on
/// shard 0.
///
/// Yields the partitions that it has held back: moved off a directory that is listed but offline.
Task<Result<PartitionKeys>> recover_directories(Shards contexts, EngineShards shards,
                                                Directories& directories, const Settings& settings,
                                                std::span<const PlacedTopic> topics);

}  // namespace millrace
