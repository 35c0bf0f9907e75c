#include "storage/log/producer_table.h"
#include "storage/recovery/checkpoint_file.h"
#include "storage/recovery/partition_directory.h"
#include "tests/support/matchers.h"

namespace millrace {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::FieldsAre;
using testing::Optional;

class Producers : public testing::Test {
 protected:
  BatchHeader header(int64_t id, int32_t sequence, int32_t records) {
    store_big_endian(&bytes[batch_field::kBaseOffset], end.value);
    store_big_endian(&bytes[batch_field::kProducerId], id);
    store_big_endian(&bytes[batch_field::kBaseSequence], sequence);
    store_big_endian(&bytes[batch_field::kRecordCount], records);
    store_big_endian(&bytes[batch_field::kLastOffsetDelta], records - 1);
    return BatchHeader(bytes);
  }
  void add(int64_t id, int32_t sequence, int32_t records = 1, Timestamp now = {}) {
    table.add(header(id, sequence, records), now, kProducersMax);
    end = end + records;
  }
  auto check(int64_t id, int32_t sequence, int32_t records = 1) {
    return table.check(header(id, sequence, records), end != Offset{0});
  }

  static auto is_new() { return IsOkAnd(testing::Eq(std::nullopt)); }
  static auto repeats(int64_t offset) {
    return IsOkAnd(Optional(Field(&ProducerBatch::base_offset, Offset{offset})));
  }

  static constexpr size_t kProducersMax = 100;
  std::array<std::byte, kBatchHeaderBytes> bytes{};
  Offset end;
  ProducerTable table;
};

TEST_F(Producers, SequencesWrapAtTwoToThe31) {
  add(1, INT32_MAX - 1, 3);
  EXPECT_THAT(check(1, 1), is_new());
  EXPECT_THAT(check(1, 0), FailsWith(ErrorCode::kOutOfOrderSequence, "1 is next"));
  EXPECT_THAT(check(1, INT32_MAX - 1, 3), repeats(0));
}

TEST_F(Producers, ARetryMustHaveTheSameNumberOfRecords) {
  add(1, 0, 3);
  EXPECT_THAT(check(1, 0, 2), FailsWith(ErrorCode::kOutOfOrderSequence));
}

TEST_F(Producers, AStrangerMayStartAnywhereOnlyOnceTheLogHasHeldARecord) {
  EXPECT_THAT(check(1, 7), FailsWith(ErrorCode::kOutOfOrderSequence));
  add(kNoProducer.value, -1);
  EXPECT_THAT(check(1, 7), is_new());
}

TEST_F(Producers, ASnapshotKeepsAllButTheExpired) {
  add(3, 0, 1, Timestamp{1});
  add(2, 0, 1, Timestamp{0});
  add(1, 0, 1, Timestamp{1});
  const auto snapshot = table.snapshot(Timestamp{1001}, 1000);
  EXPECT_THAT(snapshot, ElementsAre(Field(&ProducerState::id, ProducerId{1}),
                                    Field(&ProducerState::id, ProducerId{3})));
  table = ProducerTable(snapshot);
  EXPECT_THAT(check(1, 0), repeats(2));
}

TEST_F(Producers, AFloodOfProducersPushesOutOnlyTheQuietest) {
  constexpr int64_t kFlood = kProducersMax;
  add(0, 0);
  for (int64_t id = 1; id < kFlood; ++id) {
    add(id, 0);
  }
  add(0, 1);
  add(kFlood, 0);
  EXPECT_THAT(check(0, 1), repeats(kFlood));
  EXPECT_THAT(check(1, 0), is_new());
  EXPECT_LT(table.snapshot({}, 1000).size(), kFlood);
}

TEST_F(Producers, ANewcomerIsRefusedRatherThanOneForgottenWhoMayStillRetry) {
  for (int64_t id = 0; id < int64_t{kProducersMax}; ++id) {
    add(id, 0, 1, Timestamp{id});
  }
  const auto room = [&](int64_t id, int64_t now) {
    return table.check_room(header(id, 0, 1), Timestamp{now}, kProducersMax);
  };
  constexpr int64_t kQuarterIsQuiet = kProducersMax / 4 - 1 + ProducerTable::kRetryTimeMs;
  EXPECT_THAT(room(7, 1000), IsOk());
  EXPECT_THAT(room(-1, 1000), IsOk());
  EXPECT_THAT(room(500, kQuarterIsQuiet - 1),
              FailsWith(ErrorCode::kPolicyViolation, "max.producers.per.partition"));
  EXPECT_THAT(room(500, kQuarterIsQuiet), IsOk());
}

constexpr JournalState kJournal{1, 2 * kMiB, kMiB, {3 * kMiB, 4}};
constexpr ReplicaId kReplica{{5, 6}, {7}};

std::string encode(const JournalState& journal, const ProducerState& producer) {
  EpochHistory epochs;
  epochs.note({28}, {36});
  const GapLedger gaps(std::vector<GapLedger::Entry>{{{37}, {38, 39}}});
  CheckpointEncoder encoder(journal, true);
  encoder.add(kReplica, {.synced = {.offset = {9},
                                    .segment = {10},
                                    .epochs = epochs,
                                    .summary = {11, {12}, {{13, 14, 15, {16}}, {{17}, {18}}}},
                                    .producers = {producer},
                                    .complete = true},
                         .mark = {{29}, 30},
                         .history = {{31}, {32}, gaps, {33}, {34}, {35}, {40}, 41}});
  return std::move(encoder).finish();
}

TEST(CheckpointFile, KeepsEveryField) {
  const auto checkpoint =
      decode_checkpoint(encode(kJournal, {{19}, 20, 2, {21}, {{{22, 23, {24}}, {25, 26, {27}}}}}));
  ASSERT_THAT(checkpoint, IsOk());
  EXPECT_THAT(checkpoint->journal, FieldsAre(1, 2 * kMiB, kMiB, FieldsAre(3 * kMiB, 4)));
  EXPECT_TRUE(checkpoint->clean);
  const auto& [point, mark, history] = checkpoint->points.at(kReplica);
  EXPECT_THAT(mark, FieldsAre(Offset{29}, 30));
  EXPECT_THAT(history, FieldsAre(Offset{31}, Offset{32}, testing::_, Offset{33}, Timestamp{34},
                                 Offset{35}, Offset{40}, 41));
  EXPECT_EQ(history.gaps.judge({37}, {38, 39}), GapVerdict::kAsRecorded);
  EXPECT_EQ(point.epochs.end_of({27}, {99}), (EpochEnd{{27}, {36}}));
  EXPECT_EQ(point.epochs.last(), LeaderEpoch{28});
  EXPECT_THAT(point,
              FieldsAre(Offset{9}, Offset{10}, testing::_, testing::_, testing::SizeIs(1), true));
  EXPECT_THAT(point.summary,
              FieldsAre(11, Timestamp{12},
                        FieldsAre(FieldsAre(13, 14, 15, Timestamp{16}), TimedOffset{{17}, {18}})));
  const ProducerState& producer = point.producers.at(0);
  EXPECT_THAT(producer, FieldsAre(ProducerId{19}, 20, 2, Timestamp{21}, testing::_));
  EXPECT_THAT(producer.batches[1], FieldsAre(25, 26, Offset{27}));
}

TEST(CheckpointFile, SurvivesAnyOneFlippedBitAndTellsOfIt) {
  const std::string intact = encode(kJournal, {});
  EXPECT_FALSE(decode_checkpoint(intact).value().one_copy_damaged);
  for (size_t bit = 0; bit < 8 * intact.size(); ++bit) {
    std::string file = intact;
    file[bit / 8] = static_cast<char>(file[bit / 8] ^ (1 << bit % 8));
    const auto checkpoint = decode_checkpoint(file);
    ASSERT_THAT(checkpoint, IsOk()) << bit;
    EXPECT_TRUE(checkpoint->one_copy_damaged);
    EXPECT_EQ(checkpoint->points.at(kReplica).synced.offset, Offset{9});
  }
}

TEST(CheckpointFile, ImpossibleFieldsAreRefusedDespiteAGoodChecksum) {
  EXPECT_THAT(decode_checkpoint(encode({}, {})), FailsWith(ErrorCode::kCorrupt));
  EXPECT_THAT(decode_checkpoint(encode({1, kMiB, 0, {1, 1}}, {})), FailsWith(ErrorCode::kCorrupt));
  EXPECT_THAT(decode_checkpoint(encode(kJournal, {.batch_count = 6})),
              FailsWith(ErrorCode::kCorrupt));
}

TEST(CheckpointFile, OnlyItsOwnNamesParse) {
  EXPECT_EQ((CheckpointName{.generation = 12, .number = 3}.path("d")),
            "d/millrace.3.12.checkpoint");
  EXPECT_THAT(CheckpointName::parse("millrace.3.12.checkpoint"), Optional(FieldsAre(12, 3)));
  for (const char* const name : {"", ".", "millrace.", "millrace.3", "millrace.3.journal",
                                 "millrace.03.12.checkpoint", "millrace.3.12.checkpoint.tmp"}) {
    EXPECT_FALSE(CheckpointName::parse(name)) << name;
  }
}

TEST(PartitionName, EndsInAHyphenAndANumber) {
  EXPECT_TRUE(is_partition_name("a-b-12"));
  for (const char* const name : {"", "12", "a-", "a12", "lost+found", "a-1.0123-stray"}) {
    EXPECT_FALSE(is_partition_name(name)) << name;
  }
}

}  // namespace
}  // namespace millrace
