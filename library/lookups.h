#pragma once

#include "library/home.h"

// The calls on a partition that move no records. Each runs on the partition's shard.

namespace millrace::library {

/// A search by time that finds no record yields the end, without a time.
Task<Result<TimedOffset>> find_offset(Home home, PartitionId id, OffsetQuery query);

Task<Outcome> find(Home home, PartitionId id, OffsetQuery query);
Task<Outcome> find_epoch_end(Home home, PartitionId id, LeaderEpoch epoch);
Task<Outcome> measure(Home home, PartitionId id);

/// kNoOffset means the end.
Task<Outcome> trim_head(Home home, PartitionId id, Offset before);

}  // namespace millrace::library
