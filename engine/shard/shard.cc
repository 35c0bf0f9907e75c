#include "engine/shard/shard.h"

#include "core/runtime/fan_out.h"
#include "storage/recovery/partition_directory.h"

namespace millrace {
namespace {

constexpr size_t kPartitionsOpenedAtOnce = 16;
constexpr std::chrono::seconds kComplaintInterval{1};

}  // namespace

Shard::Shard(ShardContext& context, StoreOptions options, uint64_t generation, Catalog catalog)
    : context_(context),
      directory_(options.directory),
      catalog_(std::move(catalog)),
      store_(context, std::move(options), generation),
      checker_(context.scheduler, context.buffers),
      admission_(context.scheduler, 1) {}

Task<Result<void>> Shard::open_partitions(const TopicList& topics,
                                          const DirectoryRecovery* recovery) {
  FanOut opening(context_.scheduler);
  for (const auto& topic : topics) {
    for (PartitionIndex index{0}; topic->has(index); ++index.value) {
      if (topic->partitions[index.value].owner == context_.id) {
        opening.spawn(open_partition(*topic, index, recovery));
        co_await opening.below(kPartitionsOpenedAtOnce);
      }
    }
  }
  MR_CO_TRY(co_await opening.finish());
  co_return co_await context_.disk.sync_directory(directory_);
}

Task<Result<void>> Shard::open_partition(const Topic& topic, PartitionIndex index,
                                         const DirectoryRecovery* recovery) {
  const LogSpec spec{.id = {.topic = topic.id, .partition = index},
                     .directory = partition_path(directory_, topic.name, index),
                     .options = LogOptions::from(topic.settings)};
  std::optional<RecoveryPoint> point;
  if (recovery != nullptr) {
    point = recovery->point_of(spec.id);
  }
  const auto log = co_await store_.open_log(spec, std::move(point));
  MR_CO_TRY(log);
  partitions_.emplace(topic.partitions[index.value].key,
                      Partition(store_, **log, topic.leader_epoch));
  co_return Result<void>{};
}

Task<Result<void>> Shard::publish(const TopicList& topics) {
  for (const auto& topic : topics) {
    catalog_.topics[topic->name] = topic;
    catalog_.topics_by_id[topic->id] = topic.get();
    const LogOptions options = LogOptions::from(topic->settings);
    for (const PartitionRef& ref : topic->partitions) {
      if (const Partition* const partition = find(ref)) {
        partition->log().set_options(options);
      }
    }
  }
  co_return Result<void>{};
}

Task<Result<void>> Shard::withdraw(const Topic& topic) {
  catalog_.topics_by_id.erase(topic.id);
  catalog_.topics.erase(topic.name);
  Gate dropping(context_.scheduler);
  for (const PartitionRef& ref : topic.partitions) {
    if (const Partition* const partition = find(ref)) {
      Log& log = partition->log();
      partitions_.erase(ref.key);
      dropping.spawn(store_.drop_log(log));
    }
  }
  co_await dropping.drain();
  co_return Result<void>{};
}

Task<Result<TimedOffset>> Shard::find_offset(PartitionRef partition, OffsetQuery query) {
  const Partition* const found = find(partition);
  if (found == nullptr) {
    co_return absence(partition);
  }
  const auto offset = co_await found->find_offset(query, checker_);
  if (!offset) {
    co_return read_failure(offset.error());
  }
  co_return offset;
}

Task<Result<Offset>> Shard::delete_records(PartitionRef partition, Offset before) {
  const Partition* const found = find(partition);
  if (found == nullptr) {
    co_return absence(partition);
  }
  co_return co_await found->delete_records(before);
}

Error Shard::absence(PartitionRef /*partition*/) const {
  return {ErrorCode::kNotFound, "the topic has been deleted"};
}

Error Shard::read_failure(const Error& cause) {
  if (const Instant now = context_.scheduler.now(); now >= next_complaint_) {
    next_complaint_ = now + kComplaintInterval;  // Clients retry at once.
    context_.logger.error("{}", cause.message);
  }
  return {ErrorCode::kIo, cause.message};
}

}  // namespace millrace
