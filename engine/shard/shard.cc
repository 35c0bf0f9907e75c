#include "engine/shard/shard.h"

#include <algorithm>

#include "core/runtime/fan_out.h"

namespace millrace {
namespace {

constexpr size_t kPartitionsOpenedAtOnce = 16;
constexpr std::chrono::seconds kComplaintInterval{1};

}  // namespace

Shard::Shard(ShardContext& context, size_t directory_count, Catalog catalog)
    : context_(context),
      catalog_(std::move(catalog)),
      catalog_changed_(context.scheduler),
      stores_(directory_count),
      checker_(context.scheduler, context.buffers),
      reports_(context.scheduler) {
  while (admissions_.size() < directory_count) {
    admissions_.emplace_back(context.scheduler, 1);
  }
}

Error Shard::absence(PartitionRef partition) const {
  if (offline_.contains(partition.key)) {
    return {ErrorCode::kIo, "the partition is offline, for a reason that the node logged at start"};
  }
  if (catalog_.clustered) {
    return {ErrorCode::kNotLeader, "this node has no replica of the partition"};
  }
  return {ErrorCode::kNotFound, "the topic has been deleted"};
}

void Shard::appended(uint32_t directory) {
  if (LogStore* const logs = stores_[directory].logs.get()) {
    logs->appended();
  }
}

Task<Result<void>> Shard::recover(uint32_t directory, StoreOptions options,
                                  std::span<const LogPlan> plans, const DirectoryRecovery& recovery,
                                  RecoveryPoints of_absent) {
  Store& store = stores_[directory];
  store.directory = options.directory;
  store.logs = std::make_unique<LogStore>(context_, std::move(options), recovery.generation());
  store.logs->keep_points(std::move(of_absent));
  MR_CO_TRY(co_await open_partitions(directory, plans));
  co_return co_await store.logs->prepare(recovery.journal_prewritten(context_.id));
}

Task<Result<void>> Shard::start(std::span<const uint32_t> online, FailureReport report) {
  for (uint32_t directory = 0; directory < stores_.size(); ++directory) {
    Store& store = stores_[directory];
    if (std::ranges::find(online, directory) == online.end()) {
      MR_CO_TRY(co_await drop_store(store));
      continue;
    }
    store.logs->on_failure = [this, report, directory](const Error& cause) {
      reports_.spawn(context_.mailbox.run_on(ShardId{0}, report(directory, cause)));
    };
    store.logs->start();
  }
  co_return Result<void>{};
}

Task<Result<void>> Shard::fail(uint32_t directory, Error cause) {
  if (LogStore* const logs = stores_[directory].logs.get()) {
    logs->fail(cause);
  }
  co_return Result<void>{};
}

Task<Result<void>> Shard::stop_reporting() {
  for (const Store& store : stores_) {
    if (store.logs) {
      store.logs->on_failure = nullptr;
      store.logs->stop_waiting_for_room();
    }
  }
  co_await reports_.drain();
  if (replicator_) {
    co_await replicator_->stop();
  }
  co_return Result<void>{};
}

Task<Result<void>> Shard::close() {
  FanOut closing(context_.scheduler);
  for (Store& store : stores_) {
    closing.spawn(drop_store(store));
  }
  co_return co_await closing.finish();
}

Task<Result<void>> Shard::drop_store(Store& store) {
  const std::unique_ptr<LogStore> logs = std::move(store.logs);
  if (!logs) {
    co_return Result<void>{};
  }
  for (auto entry = partitions_.begin(); entry != partitions_.end();) {
    if (&entry->second.store() != logs.get()) {
      ++entry;
      continue;
    }
    if (replicator_) {
      replicator_->remove(entry->first);
    }
    entry = partitions_.erase(entry);
  }
  co_return co_await logs->close();
}

Task<Result<void>> Shard::open_partitions(uint32_t directory, std::span<const LogPlan> plans) {
  FanOut opening(context_.scheduler);
  for (const LogPlan& plan : plans) {
    if (plan.partition.owner == context_.id && plan.partition.directory == directory) {
      opening.spawn(open_partition(plan));
      co_await opening.below(kPartitionsOpenedAtOnce);
    }
  }
  MR_CO_TRY(co_await opening.finish());
  co_return co_await context_.disk.sync_directory(stores_[directory].directory);
}

Task<Result<void>> Shard::open_partition(const LogPlan& plan) {
  LogStore& store = *stores_[plan.partition.directory].logs;
  const auto log = co_await store.open_log(plan.spec, plan.point);
  MR_CO_TRY(log);
  const uint64_t key = plan.partition.key;
  Replica* const replica = replicator_ ? &replicator_->add(key, store, **log) : nullptr;
  partitions_.emplace(key, Partition(store, **log, replica));
  co_return Result<void>{};
}

Task<Result<void>> Shard::apply(const CatalogUpdate& update) {
  catalog_.controller = update.controller;
  catalog_.nodes = update.nodes;
  for (const Uuid id : update.gone) {
    unlist(id);
  }
  for (const auto& topic : update.topics) {
    catalog_.topics[topic->name] = topic;
    catalog_.topics_by_id[topic->id] = topic.get();
    const LogOptions options = LogOptions::from(topic->settings);
    for (const PartitionRef& ref : topic->partitions) {
      if (const Partition* const partition = find(ref)) {
        partition->log().set_options(options);
      } else if (ref.is_local() && ref.owner == context_.id) {
        offline_.insert(ref.key);
      }
    }
  }
  if (replicator_) {
    replicator_->update(update.peers, update.life, update.postings);
  }
  catalog_changed_.notify();
  co_return Result<void>{};
}

Task<Result<void>> Shard::withdraw(const Topic& topic) {
  unlist(topic.id);
  catalog_changed_.notify();
  co_return co_await close_partitions(topic.partitions);
}

void Shard::unlist(Uuid topic) {
  if (const auto listed = catalog_.topics_by_id.extract(topic)) {
    catalog_.topics.erase(catalog_.topics.find(listed.mapped()->name));
  }
}

Task<Result<void>> Shard::close_partitions(std::span<const PartitionRef> partitions) {
  Gate dropping(context_.scheduler);
  for (const PartitionRef& ref : partitions) {
    offline_.erase(ref.key);
    if (const Partition* const found = find(ref)) {
      const Partition partition = *found;
      partitions_.erase(ref.key);
      dropping.spawn(drop_partition(ref.key, partition));
    }
  }
  co_await dropping.drain();
  co_return Result<void>{};
}

// Whoever is still using the log may look at its replica.
Task<> Shard::drop_partition(uint64_t key, Partition partition) {
  const std::shared_ptr<Replica> replica = replicator_ ? replicator_->remove(key) : nullptr;
  co_await partition.store().drop_log(partition.log());
}

Task<Result<void>> Shard::forget(std::span<const ReplicaId> ids) {
  for (const Store& store : stores_) {
    if (store.logs) {
      store.logs->forget(ids);
    }
  }
  co_return Result<void>{};
}

// A store that has failed writes no checkpoint, but neither does it get any new log.
Task<Result<void>> Shard::checkpoint() {
  for (const Store& store : stores_) {
    if (store.logs) {
      MR_CO_TRY(co_await store.logs->checkpoint());
    }
  }
  co_return Result<void>{};
}

Task<Result<Offset>> Shard::delete_records(PartitionRef partition, Offset before) {
  const Partition* const found = find(partition);
  if (found == nullptr) {
    co_return absence(partition);
  }
  co_return co_await found->delete_records(before);
}

Task<std::vector<ReplicaStatus>> Shard::survey() {
  constexpr size_t kPartitionsPerTurn = 512;
  std::vector<uint64_t> keys;
  keys.reserve(partitions_.size());
  for (const auto& entry : partitions_) {
    keys.push_back(entry.first);
  }
  std::vector<ReplicaStatus> statuses;
  for (size_t seen = 0; const uint64_t key : keys) {
    if (const Partition* const partition = find({.key = key});
        partition != nullptr && partition->log().readable()) {
      ReplicaStatus& status =
          statuses.emplace_back(ReplicaStatus{key, partition->high_watermark()});
      if (const Leadership* const leader = partition->leadership()) {
        const Log& log = partition->log();
        leader->tracker().for_each_follower([&](NodeId follower, Offset durable) {
          status.lags.push_back(
              {follower, log.end() - std::clamp(durable, log.start(), log.end())});
        });
      }
    }
    if (++seen % kPartitionsPerTurn == 0) {
      co_await context_.scheduler.yield();
    }
  }
  co_return statuses;
}

Error Shard::read_failure(const Error& cause) {
  if (cause.code == ErrorCode::kNotLeader || cause.code == ErrorCode::kWatermarkUnknown) {
    return cause;
  }
  if (const Instant now = context_.scheduler.now(); now >= next_complaint_) {
    next_complaint_ = now + kComplaintInterval;  // Clients retry at once.
    context_.logger.error("{}", cause.message);
  }
  return {ErrorCode::kIo, cause.message};
}

}  // namespace millrace
