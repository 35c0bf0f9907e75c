#include <set>

#include "core/record/codec.h"
#include "tests/engine/upkeep_fixture.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

class Compaction : public UpkeepFixture {
 protected:
  void start_compacting(TopicOverrides overrides = {}, std::vector<SettingValue> settings = {}) {
    overrides.emplace("cleanup.policy", "compact");
    start_with(std::move(overrides), std::move(settings));
  }
};

TEST_F(Compaction, KeepsTheLatestRecordOfEachKeyInItsCodecAndLeavesTheActiveSegmentAlone) {
  for (const Codec codec :
       {Codec::kNone, Codec::kGzip, Codec::kSnappy, Codec::kLz4, Codec::kZstd}) {
    SCOPED_TRACE(codec_name(codec));
    start_compacting();
    send({record("a"), record("b"), record("c"), record("")}, {.codec = codec});
    send({record("a"), record("a"), record("")}, {.codec = codec});
    send_segment("b");
    let_upkeep_run();
    EXPECT_THAT(offsets(), ElementsAre(1, 2, 5, 6, 7));
    EXPECT_EQ(BatchHeader(as_bytes(node->read({topic, 0}).bytes)).codec(), codec);
    crash_and_restart();
    EXPECT_THAT(offsets(), ElementsAre(1, 2, 5, 6, 7));
    EXPECT_THAT(node->runtime().complaints(), IsEmpty());
  }
}

TEST_F(Compaction, AReaderGetsPastGapsAndEmptiedSegmentsFromAnyOffset) {
  start_compacting();
  for (const char* const key : {"a", "b", "a", "a", "c", "a", "d"}) {
    send_segment(key);
  }
  let_upkeep_run();
  const std::set<int64_t> kept{1, 4, 5, 6};
  EXPECT_THAT(offsets(), testing::ElementsAreArray(kept));
  for (int64_t from = 0; from < 7; ++from) {
    EXPECT_EQ(read_records(*node, topic, Offset{from}).value().begin()->first,
              *kept.lower_bound(from));
  }
  EXPECT_THAT(find_offset(*node, topic, OffsetQuery::Kind::kAtOrAfter), IsOkAnd(Offset{1}));
}

TEST_F(Compaction, SegmentsThatHaveShrunkAreMerged) {
  start_compacting();
  for (int count = 0; count < 10; ++count) {
    send_segment();
    let_upkeep_run();
  }
  EXPECT_THAT(offsets(), ElementsAre(8, 9));
  EXPECT_THAT(files_of(0, ".log"), SizeIs(testing::Le(3)));
  EXPECT_THAT(files_of(0, ".cleaned"), IsEmpty());
}

TEST_F(Compaction, ATombstoneStaysForItsRetentionAcrossARestartAndThenGoesUnprompted) {
  start_compacting({{"delete.retention.ms", "60000"}});
  send({record("a"), record("b")});
  send({tombstone("a")});
  send_segment();
  let_upkeep_run();
  restart();
  node->world.shift_wall_time(55s);
  let_upkeep_run();
  EXPECT_THAT(offsets(), ElementsAre(1, 2, 3));
  node->world.shift_wall_time(5s);
  let_upkeep_run();
  EXPECT_THAT(offsets(), ElementsAre(1, 3));

  const uint64_t read = total(&Metrics::compaction_read_bytes);
  let_upkeep_run();
  EXPECT_EQ(total(&Metrics::compaction_read_bytes), read) << "a clean log is left alone";
}

TEST_F(Compaction, WaitsForTheMinimumLag) {
  start_compacting({{"min.compaction.lag.ms", "60000"}});
  send({record("a"), record("a")});
  send_segment();
  let_upkeep_run();
  EXPECT_THAT(offsets(), ElementsAre(0, 1, 2));
  node->world.shift_wall_time(60s);
  let_upkeep_run();
  EXPECT_THAT(offsets(), ElementsAre(1, 2));
}

TEST_F(Compaction, AKeyMapSmallerThanOneBatchGetsThereInMoreRounds) {
  start_compacting({{"segment.bytes", "1MiB"}});
  ASSERT_THAT(node->stop(), IsOk());
  require_success(node->start({.shard_count = 1, .shard_memory_bytes = kMiB}));
  topic = node->topic("t");
  constexpr int kKeys = 6000;  // An eighth of that memory maps 4,368.
  for (int pass = 0; pass < 2; ++pass) {
    std::vector<KeyedRecord> records;
    records.reserve(kKeys);
    for (int key = 0; key < kKeys; ++key) {
      records.push_back(record(std::to_string(key), 1));
    }
    send(records);
  }
  send({record("last", 1'000'000)});
  let_upkeep_run();
  const std::vector<int64_t> kept = offsets();
  EXPECT_THAT(kept, SizeIs(kKeys + 1));
  EXPECT_EQ(kept.at(0), kKeys);
}

TEST_F(Compaction, ARetryIsStillRecognisedAfterItsRecordsHaveGone) {
  start_compacting();
  const std::vector records{record("a")};
  send(records, {.producer = {7}});
  send({record("a")});
  send_segment();
  let_upkeep_run();
  crash_and_restart();
  EXPECT_THAT(try_send(records, {.producer = {7}}), IsOkAnd(Offset{0}));
  EXPECT_THAT(offsets(), ElementsAre(1, 2));
}

TEST_F(Compaction, KeepsTheHeadersFromWhichANewReplicaRecognisesRetries) {
  start_compacting();
  for (int32_t sequence = 0; sequence < 7; ++sequence) {
    send({record("a")}, {.producer = {7}, .sequence = sequence});
  }
  send({record("a")});
  send_segment();
  let_upkeep_run();
  EXPECT_THAT(offsets(), ElementsAre(7, 8));
  std::vector<int32_t> sequences;
  for (const std::string& batch : split_batches(node->read({topic, 0}).bytes)) {
    if (const BatchHeader header(as_bytes(batch)); header.producer_id() == ProducerId{7}) {
      sequences.push_back(header.base_sequence());
    }
  }
  EXPECT_THAT(sequences, ElementsAre(2, 3, 4, 5, 6));
}

TEST_F(Compaction, KeepsToItsRateAndStopsForATopicThatIsDeleted) {
  start_compacting({{"segment.bytes", "1MiB"}},
                   {{"log.cleaner.io.max.bytes.per.second", "200000"}});
  for (int count = 0; count < 15; ++count) {
    send({record("k", 100'000)});
  }
  node->world.run_for(3s);
  EXPECT_THAT(total(&Metrics::compaction_read_bytes),
              testing::AllOf(testing::Gt(0), testing::Lt(500'000)));
  const Instant before = node->world.now();
  EXPECT_THAT(node->run(0, node->front().port.delete_topic(topic->id)), IsOk());
  EXPECT_LT(node->world.now() - before, 200ms);
  EXPECT_THAT(node->runtime().complaints(), IsEmpty());
}

TEST_F(Compaction, DoesNotPutAChangedOffsetOnRecord) {
  start_compacting({}, {{"scrub.bytes.per.second", "0"}});
  for (const char* const key : {"a", "a", "kept", "a", "a", "a"}) {
    send({record(key)});
  }
  send_segment();
  let_upkeep_run();
  ASSERT_THAT(offsets(), ElementsAre(2, 5, 6));
  node->files.flip_bit(files_of(0, ".log").at(0), 7);

  send_segment();
  let_upkeep_run();
  EXPECT_THAT(node->read({topic, 0}).error, FailsWith(ErrorCode::kIo, "offset has changed"));
}

TEST_F(Compaction, DoesNotGiveDamageANewChecksum) {
  start_compacting({{"min.compaction.lag.ms", "60000"}});
  send({record("a"), record("a", 1000)});
  send_segment();
  const std::string segment = files_of(0, ".log").at(0);
  node->files.flip_bit(segment, 500);
  const std::string damaged = node->files.read(segment);
  node->world.shift_wall_time(60s);
  let_upkeep_run();
  EXPECT_THAT(node->read({topic, 0}).error, FailsWith(ErrorCode::kIo, "checksum"));
  EXPECT_TRUE(node->files.read(segment) == damaged);
}

}  // namespace
}  // namespace millrace
