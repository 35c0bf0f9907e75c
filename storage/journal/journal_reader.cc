#include "storage/journal/journal_reader.h"

#include <algorithm>
#include <array>

namespace millrace {

Task<Result<Bytes>> JournalReader::next() {
  const std::array places{position_, uint64_t{0}};
  for (const uint64_t place : places) {
    const auto group = co_await group_at(place);
    MR_CO_TRY(group);
    if (*group && (*group)->header.sequence == sequence_) {
      co_return take(place, **group);
    }
  }
  if (damage_ == JournalDamage::kSkip) {
    co_return co_await skip_gap();
  }
  MR_CO_TRY(co_await check_nothing_follows());
  co_return Bytes{};
}

Bytes JournalReader::take(uint64_t position, const Group& group) {
  position_ = (position + block_ceil(group.bytes.size())) % state_.capacity;
  sequence_ = group.header.sequence + 1;
  return group.bytes;
}

Task<Result<Bytes>> JournalReader::torn_group() {
  const std::array places{position_, uint64_t{0}};
  for (const uint64_t place : places) {
    const auto older = co_await group_at(place);
    MR_CO_TRY(older);
    const auto block = co_await view(place, kGroupHeaderBytes);
    MR_CO_TRY(block);
    const std::optional<size_t> size = size_if_begun(*block, state_.stamp, sequence_);
    if (size && !*older) {
      co_return co_await view(place, *size);
    }
  }
  co_return Bytes{};
}

/// The first group after a gap. Empty if this is the end, or if none follows the gap.
Task<Result<Bytes>> JournalReader::skip_gap() {
  const auto size = co_await file_.size();
  MR_CO_TRY(size);
  const auto torn = co_await torn_group();
  MR_CO_TRY(torn);
  const bool cut_off =
      *size < state_.capacity && (!torn->empty() || position_ + kBlockBytes > *size);
  if (!cut_off) {
    const auto ended = co_await check_nothing_follows();
    if (!ended.failed_with(ErrorCode::kCorrupt)) {
      MR_CO_TRY(ended);
      co_return Bytes{};
    }
  }

  JournalGap& gap = gaps_.emplace_back(JournalGap{.position = position_});
  for (; gap.size < state_.capacity; gap.size += kBlockBytes) {
    const uint64_t place = (position_ + gap.size) % state_.capacity;
    if (place >= *size) {
      continue;
    }
    const auto group = co_await group_at(place);
    MR_CO_TRY(group);
    if (*group && (*group)->header.sequence > sequence_) {
      co_return take(place, **group);
    }
  }
  gap.size = state_.capacity - position_;
  co_return Bytes{};
}

// A group that started after the missing one had been synced lies within this distance: the rest of
// the ring if it wrapped, the groups that were in flight together, and one more.
Task<Result<void>> JournalReader::check_nothing_follows() {
  const uint64_t distance =
      std::min<uint64_t>(state_.capacity, (Journal::kWritesInFlightMax + 2) * kGroupBytesMax);
  for (uint64_t step = 0; step < distance; step += kBlockBytes) {
    const auto group = co_await group_at((position_ + step) % state_.capacity);
    MR_CO_TRY(group);
    if (*group && (*group)->header.synced_sequence >= sequence_) {
      co_return make_error(ErrorCode::kCorrupt, "group {}, near byte {}, was synced but is damaged",
                           sequence_, position_);
    }
  }
  co_return Result<void>{};
}

Task<Result<std::optional<JournalReader::Group>>> JournalReader::group_at(uint64_t position) {
  std::optional<Group> found;
  const auto block = co_await view(position, kGroupHeaderBytes);
  MR_CO_TRY(block);
  const std::optional<GroupHeader> header = peek_group(*block, state_.stamp);
  if (header) {
    const auto bytes = co_await view(position, header->size);
    MR_CO_TRY(bytes);
    if (bytes->size() == header->size && group_is_intact(*bytes)) {
      found = Group{.header = *header, .bytes = *bytes};
    }
  }
  co_return found;
}

Task<Result<Bytes>> JournalReader::view(uint64_t position, size_t length) {
  if (position < window_position_ || position + length > window_position_ + window_.size()) {
    window_ = {};
    const Buffer block = buffers_.allocate(kGroupBytesMax);
    const MutableBytes into = block.bytes();
    const auto count = co_await file_.read_at(position, into);
    MR_CO_TRY(count);
    window_ = block.slice(0, *count);
    window_position_ = position;
  }
  const Bytes rest = window_.bytes().subspan(position - window_position_);
  co_return rest.first(std::min(length, rest.size()));
}

}  // namespace millrace
