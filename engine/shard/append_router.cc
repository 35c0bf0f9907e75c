#include "engine/shard/append_router.h"

#include <algorithm>

#include "core/record/codec.h"

namespace millrace {
namespace {

constexpr size_t kGrownBatchesShareOfMemory = 8;

bool needs_recompression(const Append& item) {
  return item.rules.codec && !item.error && BatchHeader(item.batch).codec() != *item.rules.codec;
}

// Other shards are working on the other items meanwhile, so only an item's owner looks past this.
bool is_open_on(const Shard& shard, const Append& item) {
  return item.partition.owner == shard.context().id && !item.error;
}

bool is_open_in(const Shard& shard, uint32_t directory, const Append& item) {
  return is_open_on(shard, item) && item.partition.directory == directory;
}

/// Null if the directory's store can take its items, or none is left for it.
LogStore* store_short_of_memory(const Shard& shard, uint32_t directory,
                                std::span<const Append> items) {
  for (const Append& item : items) {
    if (const Partition* const partition =
            is_open_in(shard, directory, item) ? shard.find(item.partition) : nullptr) {
      return partition->store().short_of_memory() ? &partition->store() : nullptr;
    }
  }
  return nullptr;
}

Task<> copy_to_store(Shard& shard, uint32_t directory, Appends& appends) {
  const std::span<Append> items = appends.items;
  const Semaphore::Permit turn = co_await shard.admission(directory).acquire();
  while (LogStore* const store = store_short_of_memory(shard, directory, items)) {
    co_await store->memory();
  }

  const Timestamp now = shard.context().clock.wall_time();
  for (Append& item : items) {
    if (!is_open_in(shard, directory, item)) {
      continue;
    }
    if (const Partition* const partition = shard.find(item.partition)) {
      partition->append(item, appends.acks, now);
    } else {
      item.error = shard.absence(item.partition);
    }
  }
  shard.appended(directory);
}

// A request joins the queues of all its stores at once, so that no later one overtakes it in any.
// Items that are in no directory get their error from await_commits().
Task<> copy_in(Shard& shard, Appends& appends) {
  Gate copies(shard.context().scheduler);
  for (uint32_t directory = 0; directory < shard.directory_count(); ++directory) {
    const auto is_here = [&](const Append& item) { return is_open_in(shard, directory, item); };
    if (std::ranges::any_of(appends.items, is_here)) {
      copies.spawn(copy_to_store(shard, directory, appends));
    }
  }
  co_await copies.drain();
}

Task<> await_commits(Shard& shard, Appends& appends) {
  for (Append& item : appends.items) {
    while (is_open_on(shard, item)) {
      const Partition* const partition = shard.find(item.partition);
      if (partition == nullptr) {
        item.error = shard.absence(item.partition);
      } else if (partition->settle(item, appends.acks)) {
        break;
      } else if (!partition->is_replicated() || appends.acks != Acks::kAll) {
        co_await partition->log().changed();
      } else if (shard.context().clock.now() < appends.deadline) {
        co_await partition->log().changed(appends.deadline);
      } else {
        item.error = {ErrorCode::kTimedOut,
                      "not every in-sync replica has stored the batch in time"};
      }
    }
    if (item.partition.owner == shard.context().id && item.error) {
      item.base_offset = item.end_offset = kNoOffset;
    }
  }
}

Task<> append_all(Shard& shard, Appends& appends) {
  co_await copy_in(shard, appends);
  co_await await_commits(shard, appends);
}

}  // namespace

AppendRouter::AppendRouter(Shard& home, EngineShards shards)
    : home_(home),
      shards_(shards),
      wanted_(shards.size()),
      rewriter_(home.context().scheduler, home.context().buffers),
      rewriter_turn_(home.context().scheduler, 1),
      grown_memory_(home.context().scheduler,
                    home.context().buffers.budget() / kGrownBatchesShareOfMemory) {}

Task<> AppendRouter::submit(Appends& appends) {
  const ShardContext& context = home_.context();
  const Timestamp now = context.clock.wall_time();
  for (Append& item : appends.items) {
    auto checked = co_await home_.checker().check(item.batch, item.rules, now);
    if (!checked) {
      item.error = std::move(checked.error());
    }
  }
  if (std::ranges::any_of(appends.items, needs_recompression)) {
    co_await recompress_all(appends);
  }

  owners_.clear();
  for (const Append& item : appends.items) {
    if (item.error) {
      continue;
    }
    const ShardId owner = item.partition.owner;
    if (owner != context.id) {
      context.metrics.cross_shard_bytes.add(item.batch.size());
    }
    if (!wanted_[owner.value]) {
      wanted_[owner.value] = true;
      owners_.push_back(owner);
    }
  }

  appends.payload_users_ = owners_.size() + 1;
  for (const ShardId owner : owners_) {
    wanted_[owner.value] = false;
    appends.parts_.spawn(run_part(appends, *shards_[owner.value]));
  }
  leave_payload(appends);
}

Task<> AppendRouter::recompress_all(Appends& appends) {
  const Semaphore::Permit turn = co_await rewriter_turn_.acquire();
  size_t memory_left = grown_memory_.capacity();
  for (Append& item : appends.items) {
    if (!needs_recompression(item)) {
      continue;
    }
    auto recompressed = co_await recompress(item, appends, memory_left);
    if (!recompressed) {
      item.error = std::move(recompressed.error());
    }
  }
}

Task<Result<void>> AppendRouter::recompress(Append& item, Appends& appends, size_t& memory_left) {
  const Codec codec = *item.rules.codec;
  const BatchEdit edit{.codec = codec, .bytes_max = item.rules.bytes_max};
  const std::function<bool(const StoredRecord&)> keep_all = [](const auto&) { return true; };
  const Result<Bytes> batch = co_await rewriter_.rewrite(item.batch, edit, keep_all);
  if (batch.failed_with(ErrorCode::kTooLarge)) {
    co_return make_error(ErrorCode::kTooLarge,
                         "in the topic's codec, {}, the batch has more than {} bytes; send smaller "
                         "batches, or raise the topic's max.message.bytes",
                         codec_name(codec), edit.bytes_max);
  }
  MR_CO_TRY(batch);

  if (batch->size() > item.batch.size()) {
    // A batch that is larger than all of the memory may have it to itself.
    const size_t bytes =
        std::min(BufferPool::block_size_for(batch->size()), grown_memory_.capacity());
    if (bytes > memory_left) {
      co_return make_error(ErrorCode::kTooLarge,
                           "in their topics' codecs the request's batches need more than {} bytes; "
                           "send smaller requests, or give the broker more memory",
                           grown_memory_.capacity());
    }
    memory_left -= bytes;
    Semaphore::Permit memory = co_await grown_memory_.acquire(bytes);
    appends.grown_.push_back({std::move(memory), home_.context().buffers.allocate(batch->size())});
    item.batch = appends.grown_.back().bytes.bytes();
  }
  item.batch = item.batch.first(batch->size());
  copy_bytes(*batch, item.batch);
  co_return Result<void>{};
}

Task<> AppendRouter::run_part(Appends& appends, Shard& owner) {
  if (&owner == &home_) {
    co_await copy_in(owner, appends);
    leave_payload(appends);
    co_await await_commits(owner, appends);
  } else {
    Task<> remote = append_all(owner, appends);
    co_await home_.context().mailbox.run_on(owner.context().id, std::move(remote));
    leave_payload(appends);
  }
}

void AppendRouter::leave_payload(Appends& appends) {
  if (--appends.payload_users_ == 0) {
    appends.payload = {};
    appends.grown_.clear();
    appends.payload_dropped_.notify();
  }
}

}  // namespace millrace
