// A small ring of groups, sealed as the journal would and then damaged, through the reader.

#include <algorithm>
#include <array>
#include <string>

#include "storage/journal/journal_format.h"
#include "storage/journal/journal_reader.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/targets.h"

namespace millrace::fuzz {
namespace {

constexpr uint64_t kStamp = 0x0123456789abcdef;
constexpr size_t kRingBlocksMax = 8;
constexpr size_t kGroupsMax = 16;

/// Takes a group from `input`, and writes as much of it as fits in `ring`.
void place_group(Input& input, MutableBytes ring) {
  const size_t position = input.byte() * kBlockBytes % ring.size();
  GroupHeader header{.stamp = kStamp, .sequence = input.byte(), .synced_sequence = input.byte()};
  const size_t zeros = input.byte() % 4 * kBlockBytes;  // So that a short input can span blocks.
  const size_t flipped_bit = input.number<uint16_t>();
  const ExactBytes entries = input.piece();

  header.size = static_cast<uint32_t>(kGroupHeaderBytes + entries.size() + zeros);
  std::string text(block_ceil(header.size), '\0');
  const MutableBytes group = std::as_writable_bytes(std::span(text));
  copy_bytes(entries, group.subspan(kGroupHeaderBytes));
  seal_group(header, group);
  MR_ASSERT(peek_group(group, kStamp)->size == header.size && !peek_group(group, kStamp + 1));
  if (flipped_bit != 0 && flipped_bit / 8 < header.size) {
    group[flipped_bit / 8] ^= std::byte{1} << flipped_bit % 8;
    MR_ASSERT(!peek_group(group, kStamp) || !group_is_intact(group.first(header.size)));
    MR_ASSERT(size_if_begun(group, kStamp, header.sequence));
  }
  copy_bytes(group.first(std::min(group.size(), ring.size() - position)), ring.subspan(position));
}

void check_entries(Bytes group) {
  size_t covered = kGroupHeaderBytes;
  const bool is_filled = for_each_entry(group, [&](const JournalEntry& entry, Bytes bytes) {
    std::array<std::byte, kEntryHeaderBytes> written{};
    encode_entry(entry, written.data());
    MR_ASSERT(as_text(written) == as_text(group.subspan(covered, written.size())));
    MR_ASSERT(bytes.size() == entry.size && lies_within(bytes, group));
    covered += written.size() + bytes.size();
  });
  MR_ASSERT(is_filled && covered == group.size());
}

/// Yields how many groups were read.
Task<size_t> read_ring(ShardContext& shard, std::string path, JournalState state,
                       JournalDamage damage) {
  const OpenOptions options{.direct = true};
  const auto file = co_await shard.disk.open(path, options);
  JournalReader reader(*file.value(), shard.buffers, state, damage);
  size_t count = 0;
  for (uint64_t due = state.start.sequence;; ++count) {
    const size_t gaps_before = reader.gaps().size();
    const Result<Bytes> group = co_await reader.next();
    if (!group) {
      MR_ASSERT(damage == JournalDamage::kFail && group.error().code == ErrorCode::kCorrupt);
      co_return count;
    }
    MR_ASSERT(reader.position() < state.capacity && reader.position() % kBlockBytes == 0);
    if (group->empty()) {
      break;
    }
    const uint64_t sequence = peek_group(*group, kStamp).value().sequence;
    MR_ASSERT(reader.gaps().size() == gaps_before ? sequence == due : sequence > due);
    MR_ASSERT(group_is_intact(*group));
    check_entries(*group);
    due = sequence + 1;
  }
  MR_ASSERT(damage == JournalDamage::kSkip || reader.gaps().empty());
  for (const JournalGap& gap : reader.gaps()) {
    MR_ASSERT(gap.position < state.capacity && gap.size <= state.capacity);
  }
  const Result<Bytes> torn = co_await reader.torn_group();
  MR_ASSERT(torn.value().size() <= state.capacity);
  co_return count;
}

}  // namespace

void fuzz_journal(Bytes bytes) {
  Input input(bytes);
  const JournalState state{
      .stamp = kStamp,
      .capacity = (input.byte() % kRingBlocksMax + 1) * kBlockBytes,
      .start = {.lap_position = input.byte() * kBlockBytes, .sequence = input.byte()}};
  const size_t missing = std::min<size_t>(input.number<uint16_t>(), state.capacity);
  std::string ring(state.capacity, '\0');
  for (size_t count = 0; count < kGroupsMax && !input.empty(); ++count) {
    place_group(input, std::as_writable_bytes(std::span(ring)));
  }
  ring.resize(ring.size() - missing);

  sim::Simulation& node = shared_simulation();
  node.files.put("/journal", ring);
  const auto read = [&](JournalDamage damage) {
    return node.runtime.block_on(read_ring(node.runtime.shard(), "/journal", state, damage));
  };
  MR_ASSERT(read(JournalDamage::kFail) <= read(JournalDamage::kSkip));
}

}  // namespace millrace::fuzz
