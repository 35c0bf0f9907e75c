#include "engine/shard/read_router.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <utility>

#include "engine/shard/parking_lot.h"

namespace millrace {

/// One shard's share of a request. While a task of it is under way, only that shard touches it.
struct ReadPart {
  Shard* shard = nullptr;
  bool in_use = false;
  std::vector<Read*> items;
  ParkingLot* lot = nullptr;    ///< Null unless the request has parked reads.
  std::vector<Read> woken;      ///< From the lot, until they have joined the request's items.
  std::vector<Extent> extents;  ///< Of all the items, in order.
  bool held_back = false;       ///< Whether an item has more than it could be given.

  std::deque<LogWatch> watches;
  Signal* watcher = nullptr;
  bool watching = false;  ///< The exception: the requesting shard keeps this.
};

struct Reads::State {
  explicit State(Scheduler& scheduler) : tasks(scheduler), changed(scheduler) {}

  std::vector<std::unique_ptr<ReadPart>> by_shard;  ///< Each is made when first needed.
  std::vector<ReadPart*> parts;                     ///< Those of this request.
  Gate tasks;
  Signal changed;
};

Reads::Reads(Scheduler& scheduler) : state_(std::make_unique<State>(scheduler)) {}
Reads::~Reads() = default;

void Reads::hurry() {
  deadline = Instant::min();
  state_->changed.notify();
}

namespace {

// Keeps a reader for which there was no memory from coming straight back.
constexpr std::chrono::milliseconds kDeferredReadPause{10};

// These run on the part's own shard.

void deal_out_extents(ReadPart& part) {
  std::span<const Extent> rest = part.extents;
  for (Read* const item : part.items) {
    size_t count = 0;
    for (size_t bytes = 0; bytes < item->bytes; ++count) {
      bytes += rest[count].size;
    }
    item->extents = rest.first(count);
    rest = rest.subspan(count);
  }
}

Task<> read_part(ReadPart& part, size_t bytes_max) {
  Shard& shard = *part.shard;
  size_t room = bytes_max;
  part.held_back = false;
  if (part.lot != nullptr) {
    part.lot->take_woken(part.items, part.woken);
    for (Read& item : part.woken) {
      part.items.push_back(&item);
    }
  }
  for (Read* const item : part.items) {
    item->bytes = 0;
    const Partition* const partition = shard.find(item->partition);
    if (partition == nullptr) {
      item->error = shard.absence(item->partition);
      continue;
    }
    if (!partition->begin_read(*item)) {
      if (part.lot != nullptr && item->caught_up()) {
        part.lot->park(*item, partition->log());
      }
      continue;
    }
    const size_t earlier = part.extents.size();
    // Loans pin buffers. Without memory to spare, readers go on one batch at a time.
    const size_t limit = shard.context().buffers.spent() ? 0 : std::min(room, item->bytes_max);
    if (limit == 0 && earlier > 0) {
      part.held_back = true;
      continue;
    }
    const auto outcome = co_await partition->read(*item, limit, earlier == 0, part.extents);
    if (outcome) {
      item->bytes = outcome->bytes;
      item->next = outcome->next;
      room -= std::min(room, item->bytes);
      part.held_back = part.held_back || !outcome->reached_limit;
    } else {
      item->error = shard.read_failure(outcome.error());
      part.extents.resize(earlier);
    }
  }

  if (part.held_back && part.extents.empty() && shard.context().buffers.copied() > 0) {
    co_await shard.context().scheduler.sleep_for(kDeferredReadPause);
  }
  deal_out_extents(part);
}

Task<> release_part(ReadPart& part) {
  part.extents.clear();
  co_return;
}

/// Finishes once a partition differs from what read_part() saw, or on stop_watching().
Task<> watch_part(ReadPart& part) {
  if (part.lot != nullptr && part.lot->any_woken()) {
    co_return;
  }
  Signal own(part.shard->context().scheduler);
  Signal& changed = part.lot != nullptr ? part.lot->woken_signal() : own;
  size_t watched = 0;
  for (const Read* const item : part.items) {
    const Partition* const partition = part.shard->find(item->partition);
    if (partition == nullptr || partition->high_watermark() != item->high_watermark ||
        partition->epoch() == kNoEpoch) {
      break;
    }
    LogWatch& watch =
        watched < part.watches.size() ? part.watches[watched] : part.watches.emplace_back();
    watch.signal = &changed;
    partition->log().watch(watch);
    ++watched;
  }
  if (watched == part.items.size()) {
    part.watcher = &changed;
    co_await changed.wait();
    part.watcher = nullptr;
  }
  for (size_t index = 0; index < watched; ++index) {
    part.watches[index].unlink();
  }
}

Task<> stop_watching(ReadPart& part) {
  if (part.watcher != nullptr) {
    part.watcher->notify();
  }
  co_return;
}

Task<> clear_lot(ParkingLot& lot) {
  lot.clear();
  co_return;
}

bool has_enough(const Reads& reads, std::span<ReadPart* const> parts) {
  size_t bytes = 0;
  for (const Read& item : reads.items) {
    if (item.error) {
      return true;
    }
    bytes += item.bytes;
  }
  const auto is_complete = [](const Read& item) {
    return item.bytes > 0 && item.next >= item.until;
  };
  return bytes >= reads.bytes_min ||
         (!reads.items.empty() && std::ranges::all_of(reads.items, is_complete)) ||
         std::ranges::any_of(parts, &ReadPart::held_back);
}

}  // namespace

Task<> ReadRouter::read(Reads& reads) {
  split(reads);
  co_await gather(reads);
  while (!has_enough(reads, reads.state_->parts) && home_.context().clock.now() < reads.deadline) {
    co_await release(reads);
    co_await await_change(reads);
    co_await gather(reads);
  }
  settle(reads);
}

void ReadRouter::split(Reads& reads) const {
  Reads::State& state = *reads.state_;
  state.by_shard.resize(shards_.size());
  for (ReadPart* const part : state.parts) {
    part->in_use = false;
    part->items.clear();
  }
  state.parts.clear();
  for (Read& item : reads.items) {
    part_for(reads, item.partition.owner).items.push_back(&item);
  }
  if (reads.parked != nullptr) {
    auto& lots = reads.parked->by_shard_;
    lots.resize(shards_.size());
    for (ShardId id{0}; id.value < lots.size(); ++id.value) {
      const bool has_items = state.by_shard[id.value] && state.by_shard[id.value]->in_use;
      if (has_items && !lots[id.value]) {
        lots[id.value] = std::make_unique<ParkingLot>(shards_[id.value]->context().scheduler);
      }
      if (lots[id.value]) {
        part_for(reads, id).lot = lots[id.value].get();
      }
    }
  }
}

ReadPart& ReadRouter::part_for(Reads& reads, ShardId shard) const {
  Reads::State& state = *reads.state_;
  std::unique_ptr<ReadPart>& part = state.by_shard[shard.value];
  if (!part) {
    part = std::make_unique<ReadPart>();
    part->shard = shards_[shard.value].get();
  }
  if (!std::exchange(part->in_use, true)) {
    part->lot = nullptr;
    state.parts.push_back(part.get());
  }
  return *part;
}

Task<> ReadRouter::gather(Reads& reads) {
  Reads::State& state = *reads.state_;
  for (ReadPart* const part : state.parts) {
    MR_ASSERT(part->extents.empty());
    state.tasks.spawn(on_owner(*part, read_part(*part, reads.bytes_max)));
  }
  co_await state.tasks.drain();

  const size_t earlier = reads.items.size();
  for (ReadPart* const part : state.parts) {
    std::ranges::move(part->woken, std::back_inserter(reads.items));
    part->woken.clear();
  }
  if (reads.items.size() > earlier) {
    split(reads);  // The items have moved.
  }
}

Task<> ReadRouter::release(Reads& reads) {
  Reads::State& state = *reads.state_;
  for (ReadPart* const part : state.parts) {
    if (!part->extents.empty()) {
      state.tasks.spawn(on_owner(*part, release_part(*part)));
    }
  }
  return state.tasks.drain();
}

Task<> ReadRouter::clear(ParkedReads& parked) {
  Gate clearing(home_.context().scheduler);
  for (ShardId id{0}; id.value < parked.by_shard_.size(); ++id.value) {
    if (ParkingLot* const lot = parked.by_shard_[id.value].get()) {
      clearing.spawn(home_.context().mailbox.run_on(id, clear_lot(*lot)));
    }
  }
  co_await clearing.drain();
  parked.by_shard_.clear();
}

Task<> ReadRouter::await_change(Reads& reads) {
  Reads::State& state = *reads.state_;
  for (ReadPart* const part : state.parts) {
    state.tasks.spawn(watch(reads, *part));
  }
  if (state.tasks.running() == state.parts.size()) {
    const Instant deadline = reads.deadline;
    co_await state.changed.wait_until(deadline);
  }
  for (ReadPart* const part : state.parts) {
    if (part->watching) {
      state.tasks.spawn(on_owner(*part, stop_watching(*part)));
    }
  }
  co_await state.tasks.drain();
}

Task<> ReadRouter::watch(Reads& reads, ReadPart& part) {
  part.watching = true;
  Task<> task = watch_part(part);
  co_await on_owner(part, std::move(task));
  part.watching = false;
  reads.state_->changed.notify();
}

// Each shard has kept to the limits by itself. This applies them to the request as a whole.
void ReadRouter::settle(Reads& reads) const {
  const ShardContext& context = home_.context();
  size_t total = 0;
  for (Read& item : reads.items) {
    if (total > 0 && (item.bytes > item.bytes_max || total + item.bytes > reads.bytes_max)) {
      item.bytes = 0;
      item.extents = {};
    }
    total += item.bytes;
    if (item.partition.owner != context.id) {
      context.metrics.cross_shard_bytes.add(item.bytes);
    }
    for (const Extent& extent : item.extents) {
      if (!extent.file) {  // The socket counts what it splices.
        (extent.copied ? context.metrics.read_copy_bytes : context.metrics.read_memory_bytes)
            .add(extent.size);
      }
    }
  }
}

Task<> ReadRouter::on_owner(const ReadPart& part, Task<> task) const {
  return home_.context().mailbox.run_on(part.shard->context().id, std::move(task));
}

}  // namespace millrace
