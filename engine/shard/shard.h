#pragma once

#include <tsl/robin_map.h>

#include <memory>
#include <span>
#include <vector>

#include "core/io/shard_context.h"
#include "core/runtime/semaphore.h"
#include "engine/api/catalog.h"
#include "engine/partition/partition.h"
#include "storage/log/log_store.h"
#include "storage/recovery/directory_recovery.h"

namespace millrace {

using TopicList = std::vector<std::shared_ptr<const Topic>>;

/// The engine's state on one shard: its partitions, and its copy of the catalog. Other shards may
/// make its tasks, but run them here through the mailbox.
class Shard {
 public:
  Shard(ShardContext& context, StoreOptions options, uint64_t generation, Catalog catalog);

  [[nodiscard]] ShardContext& context() const { return context_; }
  [[nodiscard]] const Catalog& catalog() const { return catalog_; }
  [[nodiscard]] LogStore& store() { return store_; }
  [[nodiscard]] BatchChecker& checker() { return checker_; }

  /// Appends take this in turn while they wait for memory, which keeps them in order.
  [[nodiscard]] Semaphore& admission() { return admission_; }

  /// Null once the topic has been deleted. Look again after every suspension.
  [[nodiscard]] const Partition* find(PartitionRef partition) const {
    const auto found = partitions_.find(partition.key);
    return found == partitions_.end() ? nullptr : &found->second;
  }

  /// Why find() yields null.
  [[nodiscard]] Error absence(PartitionRef partition) const;

  /// To be called after a run of appends.
  void appended() { store_.appended(); }

  /// Recovers or makes this shard's partitions of `topics`. `recovery` is null for a new topic.
  Task<Result<void>> open_partitions(const TopicList& topics, const DirectoryRecovery* recovery);

  /// Puts the topics in the catalog, in place of their older selves, and their settings in force.
  Task<Result<void>> publish(const TopicList& topics);

  /// Takes the topic out of the catalog, and closes whichever of its partitions are open here.
  Task<Result<void>> withdraw(const Topic& topic);

  Task<Result<TimedOffset>> find_offset(PartitionRef partition, OffsetQuery query);
  Task<Result<Offset>> delete_records(PartitionRef partition, Offset before);

  /// For a reader of the log, who cannot mend it: logs the cause and yields kIo.
  Error read_failure(const Error& cause);

 private:
  Task<Result<void>> open_partition(const Topic& topic, PartitionIndex index,
                                    const DirectoryRecovery* recovery);

  ShardContext& context_;
  std::string directory_;
  Catalog catalog_;
  LogStore store_;
  BatchChecker checker_;
  Semaphore admission_;
  tsl::robin_map<uint64_t, Partition> partitions_;
  Instant next_complaint_ = Instant::min();
};

/// Every shard of an engine, by id.
using EngineShards = std::span<const std::unique_ptr<Shard>>;

}  // namespace millrace
