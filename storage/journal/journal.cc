#include "storage/journal/journal.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/io/file_lock.h"

namespace millrace {
namespace {

constexpr uint64_t kPrewriteStepBytes = 2 * kMiB;

// A commit's flush waits for the zeros that are being written. So while groups come, the zeros keep
// just this far ahead of them, in small steps, and hurry only once half of that lead is gone.
constexpr uint64_t kPrewriteLeadBytes = 32 * kMiB;
constexpr uint64_t kGentlePrewriteStepBytes = 128 * kKiB;
constexpr std::chrono::milliseconds kPrewritePause{2};
constexpr std::chrono::milliseconds kQuietAfter{100};

size_t group_limit(uint64_t capacity, size_t memory_budget) {
  constexpr size_t kGroups = Journal::kWritesInFlightMax;
  return std::bit_floor(std::min<uint64_t>(
      {kGroupBytesMax, capacity / (2 * kGroups), memory_budget / (8 * kGroups)}));
}

}  // namespace

Journal::Journal(ShardContext& shard, const StoreOptions& options)
    : shard_(shard),
      options_(options),
      capacity_(block_floor(options.journal_bytes)),
      group_bytes_max_(group_limit(capacity_, shard.buffers.budget())),
      stamp_(shard.random.next()),
      finished_(shard.scheduler),
      room_changed_(shard.scheduler) {}

Task<Result<void>> Journal::open(uint64_t prewritten) {
  const std::string path = journal_path(options_.directory, shard_.id.value);
  const OpenOptions options{.mode = OpenMode::kCreate, .direct = options_.direct};
  auto file = co_await shard_.disk.open(path, options);
  MR_CO_TRY(file);
  file_ = std::move(*file);
  MR_CO_TRY(co_await lock_file(shard_.scheduler, *file_));
  const auto size = co_await file_->size();
  MR_CO_TRY(size);
  prewritten_ = block_floor(std::min({prewritten, *size, capacity_}));
  if (*size < capacity_) {
    const auto reserved = co_await file_->allocate(0, capacity_);
    if (!reserved) {
      co_return make_error(reserved.error().code, "{}; free some space or lower journal.bytes",
                           reserved.error().message);
    }
  }
  MR_CO_TRY(co_await file_->sync());  // A killed process may have grown it without that.
  co_return co_await shard_.disk.sync_directory(options_.directory);
}

Task<Result<void>> Journal::prewrite() {
  const auto size = co_await file_->size();
  MR_CO_TRY(size);
  if (*size > capacity_) {
    MR_CO_TRY(co_await file_->truncate(capacity_));
  }
  if (prewritten_ == capacity_) {
    co_return Result<void>{};
  }

  const Buffer zeros = shard_.buffers.allocate(std::min(kPrewriteStepBytes, group_bytes_max_));
  std::memset(zeros.data(), 0, zeros.size());
  while (prewritten_ < capacity_ && !stopping_) {
    const size_t step = std::min({prewrite_step(), zeros.size(), capacity_ - prewritten_});
    if (step == 0) {
      co_await shard_.scheduler.sleep_for(kPrewritePause);
      continue;
    }
    const std::array parts{Bytes(zeros.data(), step)};
    MR_CO_TRY(co_await file_->write_at(prewritten_, parts, Sync::kYes));
    prewritten_ += parts[0].size();
    room_changed_.notify();
  }
  co_return Result<void>{};
}

uint64_t Journal::prewrite_step() const {
  const uint64_t lead = prewritten_ - head_.lap_position;
  if (shard_.clock.now() >= busy_until_ || lead < kPrewriteLeadBytes / 2) {
    return kPrewriteStepBytes;
  }
  return lead < kPrewriteLeadBytes ? kGentlePrewriteStepBytes : 0;
}

uint64_t Journal::place_for(size_t group_bytes) const {
  const uint64_t to_ring_end = capacity_ - head_.lap_position % capacity_;
  return head_.lap_position + (block_ceil(group_bytes) > to_ring_end ? to_ring_end : 0);
}

bool Journal::has_room_for(size_t group_bytes) const {
  const uint64_t end = place_for(group_bytes) + block_ceil(group_bytes);
  return end - reclaimed_ <= capacity_ && std::min(end, capacity_) <= prewritten_;
}

Task<Result<void>> Journal::commit(Buffer group, size_t size, Sync sync) {
  MR_ASSERT(size <= group_bytes_max_ && has_room_for(size));
  MR_ASSERT(head_.sequence - finished_sequence_ <= kWritesInFlightMax);
  const uint64_t place = place_for(size);
  const uint64_t sequence = head_.sequence;
  if (prewritten_ < capacity_) {
    busy_until_ = shard_.clock.now() + kQuietAfter;
  }
  head_ = {.lap_position = place + block_ceil(size), .sequence = sequence + 1};
  seal_group({.size = static_cast<uint32_t>(size),
              .stamp = stamp_,
              .sequence = sequence,
              .synced_sequence = synced_sequence_},
             group.bytes());

  // A synced write does nothing for an unsynced group before it, and replay would stop there.
  const bool self_synced = sync == Sync::kYes && last_unsynced_sequence_ <= synced_sequence_;
  if (!self_synced) {
    last_unsynced_sequence_ = sequence;
  }
  Result<void> outcome;
  if (!failure_) {
    const std::array parts{Bytes(group.data(), block_ceil(size))};
    const auto written =
        co_await file_->write_at(place % capacity_, parts, self_synced ? Sync::kYes : Sync::kNo);
    outcome = written;
  }
  while (finished_sequence_ + 1 != sequence) {
    co_await finished_.wait();
  }
  if (outcome && !failure_ && sync == Sync::kYes && !self_synced) {
    const auto synced = co_await file_->sync();
    outcome = synced;
  }

  finished_sequence_ = sequence;
  finished_.notify();
  if (!outcome && !failure_) {
    failure_ = outcome.error();
  }
  if (failure_) {
    co_return *failure_;
  }
  if (sync == Sync::kYes) {
    synced_sequence_ = sequence;
  }
  shard_.metrics.journal_writes.add(1);
  co_return Result<void>{};
}

double Journal::fullness() const {
  return static_cast<double>(head_.lap_position - reclaimed_) / static_cast<double>(capacity_);
}

JournalState Journal::state_from(JournalMark start) const {
  return {.stamp = stamp_, .capacity = capacity_, .prewritten = prewritten_, .start = start};
}

void Journal::reclaim(JournalMark mark) {
  reclaimed_ = mark.lap_position;
  room_changed_.notify();
}

}  // namespace millrace
