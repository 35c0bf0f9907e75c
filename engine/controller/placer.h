#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "engine/api/catalog.h"

namespace millrace {

/// Spreads partitions over directories and shards: each topic's evenly, and then the node's.
class Placer {
 public:
  explicit Placer(size_t shard_count) : by_shard_(shard_count) {}

  /// One of `online` for each partition of a new topic.
  [[nodiscard]] std::vector<uint32_t> choose_directories(std::vector<uint32_t> online,
                                                         size_t partition_count) const;

  /// Gives a shard to each of a topic's partitions, which are in these directories.
  std::vector<PartitionRef> add(std::span<const uint32_t> directories);
  void remove(std::span<const PartitionRef> partitions);

  [[nodiscard]] size_t partition_count() const;

 private:
  using Counts = std::vector<size_t>;  ///< Of partitions, by shard.

  Counts by_shard_;
  std::map<uint32_t, Counts> by_directory_;
  uint64_t next_key_ = 1;
};

}  // namespace millrace
