#pragma once

#include <atomic>
#include <cstddef>
#include <string_view>

#include "core/io/shard_context.h"

namespace millrace {

/// Counts memory that is outside the buffer pool. Only admits() heeds the limit, so whatever is
/// stored can be loaded.
class Allowance {
 public:
  /// `users` is for the log.
  Allowance(ShardContext& shard, size_t bytes_max, std::string_view users)
      : shard_(shard), bytes_max_(bytes_max), users_(users) {}

  /// No growth is always admitted. Refusals are logged, at most once a minute.
  [[nodiscard]] bool admits(size_t growth);

  /// Puts `bytes` in the place of `charged`, both here and there.
  void charge(size_t& charged, size_t bytes) {
    used_ = used_ - charged + bytes;
    charged = bytes;
  }

 private:
  ShardContext& shard_;
  size_t bytes_max_;
  std::string_view users_;
  size_t used_ = 0;
  Instant next_complaint_ = Instant::min();
};

/// How many groups a node has, on all its shards. Shards that admit one at the same moment may
/// each pass the limit by that one.
struct GroupCensus {
  const size_t limit = SIZE_MAX;
  std::atomic<size_t> count = 0;
};

/// What all groups of one shard may hold. Members have their own share, so that consumers can still
/// come and go when offsets have filled theirs.
struct GroupMemory {
  GroupMemory(ShardContext& shard, GroupCensus& node_census)
      : logger(shard.logger),
        census(node_census),
        offsets(shard, shard.buffers.budget() / 2, "groups and their offsets"),
        members(shard, shard.buffers.budget() / 4, "the members of groups") {}

  const Logger& logger;
  GroupCensus& census;
  Allowance offsets;
  Allowance members;
};

}  // namespace millrace
