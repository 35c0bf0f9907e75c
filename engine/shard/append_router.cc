#include "engine/shard/append_router.h"

namespace millrace {
namespace {

// Other shards are working on the other items meanwhile, so only an item's owner looks past this.
bool is_open_on(const Shard& shard, const Append& item) {
  return item.partition.owner == shard.context().id && !item.error;
}

/// Null if every store that the items go to can take them.
LogStore* store_short_of_memory(const Shard& shard, std::span<const Append> items) {
  for (const Append& item : items) {
    const Partition* const partition =
        is_open_on(shard, item) ? shard.find(item.partition) : nullptr;
    if (partition != nullptr && partition->store().short_of_memory()) {
      return &partition->store();
    }
  }
  return nullptr;
}

Task<> copy_in(Shard& shard, std::span<Append> items) {
  const Semaphore::Permit turn = co_await shard.admission().acquire();
  while (LogStore* const store = store_short_of_memory(shard, items)) {
    co_await store->memory();
  }

  const Timestamp now = shard.context().clock.wall_time();
  for (Append& item : items) {
    if (!is_open_on(shard, item)) {
      continue;
    }
    if (const Partition* const partition = shard.find(item.partition)) {
      partition->append(item, now);
    } else {
      item.error = shard.absence(item.partition);
    }
  }
  shard.appended();
}

Task<> await_commits(Shard& shard, std::span<Append> items) {
  for (Append& item : items) {
    while (is_open_on(shard, item)) {
      const Partition* const partition = shard.find(item.partition);
      if (partition == nullptr) {
        item.error = shard.absence(item.partition);
      } else if (partition->high_watermark() >= item.end_offset) {
        break;
      } else if (partition->log().failure()) {
        item.error = partition->log().failure();
      } else {
        co_await partition->log().changed();
      }
    }
    if (item.partition.owner == shard.context().id && item.error) {
      item.base_offset = item.end_offset = kNoOffset;
    }
  }
}

Task<> append_all(Shard& shard, std::span<Append> items) {
  co_await copy_in(shard, items);
  co_await await_commits(shard, items);
}

}  // namespace

Task<> AppendRouter::submit(Appends& appends) {
  const ShardContext& context = home_.context();
  const Timestamp now = context.clock.wall_time();
  for (Append& item : appends.items) {
    auto checked = co_await home_.checker().check(item.batch, item.rules, now);
    if (!checked) {
      item.error = std::move(checked.error());
    }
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

Task<> AppendRouter::run_part(Appends& appends, Shard& owner) {
  const std::span<Append> items = appends.items;
  if (&owner == &home_) {
    co_await copy_in(owner, items);
    leave_payload(appends);
    co_await await_commits(owner, items);
  } else {
    Task<> remote = append_all(owner, items);
    co_await home_.context().mailbox.run_on(owner.context().id, std::move(remote));
    leave_payload(appends);
  }
}

void AppendRouter::leave_payload(Appends& appends) {
  if (--appends.payload_users_ == 0) {
    appends.payload = {};
  }
}

}  // namespace millrace
