#include "storage/journal/journal.h"

#include <vector>

#include "core/base/crc32c.h"
#include "core/runtime/fan_out.h"
#include "core/runtime/gate.h"
#include "storage/journal/journal_reader.h"
#include "storage/recovery/journal_replay.h"
#include "storage/recovery/partition_directory.h"
#include "tests/support/coroutine_test.h"

namespace millrace {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

constexpr ReplicaId kJournaled{.topic = {1, 2}, .partition = {3}};

TEST(JournalFormat, AGroupHasTheDocumentedLayout) {
  std::vector<std::byte> group(kBlockBytes, std::byte{'x'});
  encode_entry({kJournaled, Offset{5}, 6, 2, 4}, &group[kGroupHeaderBytes]);
  seal_group({.size = 82, .stamp = 7, .sequence = 9, .synced_sequence = 8}, group);

  const auto u32 = [](char low) { return std::string(3, '\0') + low; };
  const auto u64 = [](char low) { return std::string(7, '\0') + low; };
  const std::string covered = u32(1) + u32(82) + u64(7) + u64(9) + u64(8) + u64(1) + u64(2) +
                              u32(3) + u32(4) + u64(5) + u32(6) + u32(2) + "xx";
  EXPECT_EQ(as_text(group).substr(0, 4), "MRJG");
  EXPECT_EQ(load_big_endian<uint32_t>(&group[4]), crc32c(as_bytes(covered)));
  EXPECT_EQ(as_text(group).substr(8), covered + std::string(kBlockBytes - 82, '\0'));
  EXPECT_THAT(peek_group(group, 7), testing::Optional(FieldsAre(82, 7, 9, 8)));
  EXPECT_THAT(decode_entry(&group[kGroupHeaderBytes]), FieldsAre(kJournaled, Offset{5}, 6, 2, 4));
}

TEST(JournalFormat, EntriesMustFillTheirGroupExactly) {
  for (const uint32_t claimed : {1U, 2U, 3U, UINT32_MAX}) {
    std::vector<std::byte> group(kBlockBytes);
    encode_entry({kJournaled, Offset{0}, 0, claimed}, &group[kGroupHeaderBytes]);
    seal_group({.size = 82}, group);
    EXPECT_EQ(group_is_intact(Bytes(group).first(82)), claimed == 2) << claimed;
  }
}

class Journalling : public testing::Test {
 protected:
  static constexpr const char* kPath = "/millrace.0.journal";
  static constexpr const char* kSegment = "/t-3/00000000000000000000.log";

  Journalling() { start(); }

  void start() {
    journal.emplace(shard, options);
    EXPECT_THAT(node.runtime.block_on(journal->open(kMiB * starts++)), IsOk());
    EXPECT_THAT(node.runtime.block_on(journal->prewrite()), IsOk());
    state = journal->state_from(journal->head());
  }

  /// A group of one entry.
  Task<Result<void>> commit(const std::string& text, Sync sync, JournalEntry entry = {kJournaled}) {
    const size_t size = kGroupHeaderBytes + kEntryHeaderBytes + text.size();
    Buffer group = shard.buffers.allocate(size);
    entry.size = static_cast<uint32_t>(text.size());
    encode_entry(entry, group.data() + kGroupHeaderBytes);
    std::memcpy(group.data() + size - text.size(), text.data(), text.size());
    return journal->commit(std::move(group), size, sync);
  }

  void write(const std::string& text, Sync sync = Sync::kYes, JournalEntry entry = {kJournaled}) {
    EXPECT_THAT(node.runtime.block_on(commit(text, sync, entry)), IsOk());
  }

  Result<std::vector<std::string>> read_after_power_cut(uint64_t seed = 1) {
    sim::Simulation next(seed, {}, node.files.crash_image(sim::Crash::kPowerCut, seed));
    ShardContext& context = next.runtime.shard();
    const auto file = next.runtime.block_on(context.disk.open(kPath, {.direct = true})).value();
    JournalReader reader(*file, context.buffers, state);
    std::vector<std::string> texts;
    while (true) {
      const auto group = next.runtime.block_on(reader.next());
      MR_TRY(group);
      if (group->empty()) {
        return texts;
      }
      for_each_entry(*group,
                     [&](const JournalEntry&, Bytes bytes) { texts.emplace_back(as_text(bytes)); });
    }
  }

  Result<JournalMarks> replay(const RecoveryPoints& points = {}) {
    journal.reset();
    return node.runtime.block_on(
        replay_journal(shard, kPath, true, state, targets, points, JournalDamage::kFail));
  }

  sim::Simulation node;
  ShardContext& shard = node.runtime.shard();
  StoreOptions options{.directory = "/", .journal_bytes = kMiB};
  size_t starts = 0;
  std::optional<Journal> journal;
  JournalState state;
  ReplayTargets targets{{kJournaled, "/t-3"}};
};

TEST_F(Journalling, LapAfterLapReplayYieldsExactlyTheGroupsSinceTheMark) {
  sim::SeededRandom random(1);
  std::vector<std::string> live;
  while (journal->head().lap_position < 4 * kMiB) {
    const std::string text = random.bytes(random.below(100'000));
    if (!journal->has_room_for(kGroupHeaderBytes + kEntryHeaderBytes + text.size())) {
      EXPECT_GT(journal->fullness(), 0.75);
      state.start = journal->head();
      journal->reclaim(state.start);
      live.clear();
    }
    write(text);
    live.push_back(text);
    ASSERT_TRUE(read_after_power_cut().value() == live);
  }
}

TEST_F(Journalling, ZerosKeepOnlyALeadWhileGroupsComeAndFillTheRingOnceTheyStop) {
  using namespace std::chrono_literals;
  options.journal_bytes = 64 * kMiB;
  journal.emplace(shard, options);
  ASSERT_THAT(node.runtime.block_on(journal->open(kMiB)), IsOk());
  const auto prewritten = [&] { return journal->state_from({}).prewritten; };
  FanOut filling(shard.scheduler);
  filling.spawn(journal->prewrite());
  for (int group = 0; group < 100; ++group) {
    write("steady");
    node.world.run_for(20ms);
  }
  EXPECT_EQ((prewritten() - journal->head().lap_position) / kMiB, 32);

  ASSERT_THAT(node.runtime.block_on(filling.finish()), IsOk());
  EXPECT_EQ(prewritten(), 64 * kMiB);
}

TEST_F(Journalling, AnEarlierStartsGroupsAreNotReplayed) {
  write("old one");
  write("old two");
  start();
  write("new");
  EXPECT_THAT(read_after_power_cut(), IsOkAnd(ElementsAre("new")));
}

TEST_F(Journalling, ASizeThatAKilledStartLeftUnsyncedIsSyncedByTheNext) {
  journal.reset();
  node.files.resize(kPath, 0);
  const auto file = node.runtime.block_on(shard.disk.open(kPath, {OpenMode::kWrite})).value();
  ASSERT_THAT(node.runtime.block_on(file->allocate(0, kMiB)), IsOk());
  ASSERT_THAT(node.runtime.block_on(journal.emplace(shard, options).open(0)), IsOk());
  for (uint64_t seed = 0; seed < 10; ++seed) {
    EXPECT_EQ(node.files.crash_image(sim::Crash::kPowerCut, seed).size(kPath), kMiB);
  }
}

TEST_F(Journalling, ASyncedGroupIsNotStrandedBehindAnUnsyncedOne) {
  write("unsynced", Sync::kNo);
  write("synced");
  for (uint64_t seed = 0; seed < 10; ++seed) {
    EXPECT_THAT(read_after_power_cut(seed), IsOkAnd(ElementsAre("unsynced", "synced")));
  }
}

TEST_F(Journalling, DamageIsATornEndUnlessALaterGroupVouchesForIt) {
  write("one");
  write("two", Sync::kNo);
  write("three");
  node.files.flip_bit(kPath, kBlockBytes + 50);
  EXPECT_THAT(read_after_power_cut(), IsOkAnd(ElementsAre("one")));
  write("four");
  EXPECT_THAT(read_after_power_cut(), FailsWith(ErrorCode::kCorrupt, "group 2"));
}

TEST_F(Journalling, NoBitOfAGroupCanChangeUnnoticed) {
  write("text");
  for (size_t position = 0; position < kGroupHeaderBytes + kEntryHeaderBytes + 4; ++position) {
    node.files.flip_bit(kPath, position);
    EXPECT_THAT(read_after_power_cut(), IsOkAnd(IsEmpty())) << position;
    node.files.flip_bit(kPath, position);
  }
}

Task<> note_outcome(Task<Result<void>> commit, int number, std::vector<int>& finished) {
  const auto outcome = co_await commit;
  finished.push_back(outcome ? number : -number);
}

TEST_F(Journalling, CommitsFinishInOrderAndNoneSucceedsAfterAFailure) {
  const auto four_at_once = [&] {
    std::vector<int> finished;
    Gate gate(shard.scheduler);
    for (int number = 1; number <= 4; ++number) {
      gate.spawn(note_outcome(commit("text", Sync::kYes), number, finished));
    }
    node.runtime.block_on(gate.drain());
    return finished;
  };
  for (int round = 0; round < 10; ++round) {
    EXPECT_THAT(four_at_once(), ElementsAre(1, 2, 3, 4));
  }
  node.files.fail_write_or_sync(1);
  EXPECT_THAT(four_at_once(), ElementsAre(1, -2, -3, -4));
  const uint64_t operations = node.files.operations();
  EXPECT_THAT(four_at_once(), ElementsAre(-1, -2, -3, -4));
  EXPECT_EQ(node.files.operations(), operations);
}

TEST_F(Journalling, ReplayDurablyCopiesExactBytesOfLivingReplicasAndCanBeRepeated) {
  ASSERT_THAT(node.runtime.block_on(create_partition(shard.disk, "/t-3", kJournaled.topic)),
              IsOk());
  ASSERT_THAT(node.runtime.block_on(shard.disk.sync_directory("/")), IsOk());
  node.files.put(kSegment, "..........");
  write("ab", Sync::kYes, {kJournaled, Offset{0}, 1, 0, 4});
  write("cd", Sync::kYes, {kJournaled, Offset{0}, 3, 0, 4});
  write("ef", Sync::kYes, {kJournaled, Offset{0}, 7, 0, 4});
  write("truncated", Sync::kYes, {kJournaled, Offset{0}, 0, 0, 3});
  write("topic", Sync::kYes, {{{9, 9}, kJournaled.partition}, Offset{0}, 0, 0, 4});
  for (uint64_t seed = 0; seed < 5; ++seed) {
    ASSERT_THAT(replay({{kJournaled, {.history = {.incarnation = 4}}}}), IsOk());
    EXPECT_EQ(node.files.crash_image(sim::Crash::kPowerCut, seed).read(kSegment), ".abcd..ef.");
  }
}

TEST_F(Journalling, BytesWhoseSegmentIsMissingOrAnotherTopicsAreKeptBesideIt) {
  write("text", Sync::kYes, {kJournaled, Offset{0}, 7});
  const auto reaches_their_end = ElementsAre(testing::Pair(kJournaled, FilePlace{Offset{0}, 11}));
  EXPECT_THAT(replay(), IsOkAnd(reaches_their_end));
  EXPECT_FALSE(node.files.exists(kSegment));
  ASSERT_THAT(node.runtime.block_on(create_partition(shard.disk, "/t-3", {9, 9})), IsOk());
  EXPECT_THAT(replay(), IsOkAnd(reaches_their_end));
  EXPECT_EQ(node.files.size(kSegment), 0);
  EXPECT_EQ(node.files.read("/t-3/00000000000000000000.00000000000000000007.redo"), "text");
}

TEST_F(Journalling, ReplayLeavesAloneWhatIsBelowTheRecoveryPointAndYieldsTheLastMark) {
  write("compacted since", Sync::kYes, {kJournaled, Offset{0}, 0});
  write("", Sync::kYes, {kJournaled, Offset{5}, 100});
  write("", Sync::kYes, {kJournaled, Offset{9}, 20});
  EXPECT_THAT(replay({{kJournaled, {.synced = {.segment = Offset{5}}}}}),
              IsOkAnd(ElementsAre(testing::Pair(kJournaled, FilePlace{Offset{9}, 20}))));
  EXPECT_FALSE(node.files.exists("/t-3"));
}

}  // namespace
}  // namespace millrace
