#pragma once

#include <tsl/robin_map.h>
#include <tsl/robin_set.h>

#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/io/shard_context.h"
#include "core/runtime/semaphore.h"
#include "engine/api/catalog.h"
#include "engine/partition/partition.h"
#include "engine/replication/replicator.h"
#include "engine/shard/log_plan.h"
#include "storage/log/log_store.h"
#include "storage/recovery/directory_recovery.h"

namespace millrace {

using TopicList = std::vector<std::shared_ptr<const Topic>>;

struct CatalogUpdate {
  NodeId controller = kNoNode;
  std::vector<NodeInfo> nodes;
  TopicList topics;  ///< In place of their older selves.
  std::vector<Uuid> gone;

  // Only in a cluster, for Replicator::update().
  Peers peers;
  NodeEpoch life;
  std::vector<Posting> postings;
};

/// The engine's state on one shard: a store in each directory, the partitions in them, and its copy
/// of the catalog. Other shards may make its tasks, but run them here through the mailbox.
class Shard {
 public:
  /// Makes a task for shard 0, which learns that a store in this directory has failed.
  using FailureReport = std::function<Task<>(uint32_t directory, Error cause)>;

  Shard(ShardContext& context, size_t directory_count, Catalog catalog);

  [[nodiscard]] ShardContext& context() const { return context_; }
  [[nodiscard]] const Catalog& catalog() const { return catalog_; }
  [[nodiscard]] Signal& catalog_changed() { return catalog_changed_; }
  [[nodiscard]] BatchChecker& checker() { return checker_; }

  /// For a shard in a cluster, before it opens any log.
  void replicate(const Settings& settings, Transport& transport, Replicator::Listener listener) {
    replicator_ =
        std::make_unique<Replicator>(context_, catalog_, settings, transport, std::move(listener));
  }
  [[nodiscard]] Replicator& replicator() const { return *replicator_; }

  [[nodiscard]] size_t directory_count() const { return stores_.size(); }

  /// Appends to one store take this in turn while they wait for memory, which keeps them in order.
  [[nodiscard]] Semaphore& admission(uint32_t directory) { return admissions_[directory]; }

  /// Null if the partition is offline, or its topic has been deleted. Look again after every
  /// suspension.
  [[nodiscard]] const Partition* find(PartitionRef partition) const {
    const auto found = partitions_.find(partition.key);
    return found == partitions_.end() ? nullptr : &found->second;
  }

  /// Why find() yields null.
  [[nodiscard]] Error absence(PartitionRef partition) const;

  /// To be called after a run of appends.
  void appended(uint32_t directory);

  /// Recovers this shard's part of a directory, up to LogStore::prepare(). `of_absent` is for
  /// LogStore::keep_points().
  Task<Result<void>> recover(uint32_t directory, StoreOptions options,
                             std::span<const LogPlan> plans, const DirectoryRecovery& recovery,
                             RecoveryPoints of_absent);

  /// Starts the stores of the `online` directories, and drops the others.
  Task<Result<void>> start(std::span<const uint32_t> online, FailureReport report);

  /// Takes the store in this directory offline.
  Task<Result<void>> fail(uint32_t directory, Error cause);

  /// Finishes once no report is under way, and makes no more. From now on a write that finds the
  /// disk full fails its store, so that nothing waits for it. close() follows.
  Task<Result<void>> stop_reporting();
  Task<Result<void>> close();

  /// Recovers or makes those of the logs that are this shard's and in this directory.
  Task<Result<void>> open_partitions(uint32_t directory, std::span<const LogPlan> plans);

  /// Changes the catalog, and puts the topics' settings and the replicas' posts in force.
  Task<Result<void>> apply(const CatalogUpdate& update);

  /// Takes the topic out of the catalog, and closes its partitions.
  Task<Result<void>> withdraw(const Topic& topic);

  /// Closes whichever of the partitions are open here.
  Task<Result<void>> close_partitions(std::span<const PartitionRef> partitions);

  /// As LogStore's calls of these names, in every store that works.
  Task<Result<void>> forget(std::span<const ReplicaId> ids);
  Task<Result<void>> checkpoint();

  /// Runs the task that `question` makes of a partition, which only reads its log.
  template <class T, class Question>
  Task<Result<T>> ask(PartitionRef partition, Question question) {
    const Partition* const found = find(partition);
    if (found == nullptr) {
      co_return absence(partition);
    }
    const Task<Result<T>> task = question(*found, checker_);
    Result<T> answer = co_await task;
    if (!answer) {
      co_return read_failure(answer.error());
    }
    co_return answer;
  }

  Task<Result<Offset>> delete_records(PartitionRef partition, Offset before);

  /// Of the partitions that can be read. It lets other work run meanwhile.
  Task<std::vector<ReplicaStatus>> survey();

  /// For a reader of the log, who cannot mend it: logs the cause and yields kIo, unless the cause
  /// is in who leads.
  Error read_failure(const Error& cause);

 private:
  struct Store {
    std::string directory;
    std::unique_ptr<LogStore> logs;  ///< Null if the start went on without the directory.
  };

  Task<Result<void>> open_partition(const LogPlan& plan);
  Task<Result<void>> drop_store(Store& store);
  Task<> drop_partition(uint64_t key, Partition partition);
  void unlist(Uuid topic);

  ShardContext& context_;
  Catalog catalog_;
  Signal catalog_changed_;
  std::vector<Store> stores_;  ///< By directory.
  BatchChecker checker_;
  std::deque<Semaphore> admissions_;  ///< By directory.
  Gate reports_;
  std::unique_ptr<Replicator> replicator_;  ///< Null on a node that stands alone.
  tsl::robin_map<uint64_t, Partition> partitions_;
  tsl::robin_set<uint64_t> offline_;  ///< The keys of our partitions that have no log.
  Instant next_complaint_ = Instant::min();
};

/// Every shard of an engine, by id.
using EngineShards = std::span<const std::unique_ptr<Shard>>;

}  // namespace millrace
