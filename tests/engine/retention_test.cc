#include "tests/engine/upkeep_fixture.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

using Expiry = UpkeepFixture;

TEST_F(Expiry, BySizeKeepsAtLeastTheLimitAndRemovesEveryFileOfTheRest) {
  start_with({{"retention.bytes", "9000"}});
  for (int count = 0; count < 6; ++count) {
    send_segment();
  }
  let_upkeep_run();
  EXPECT_THAT(offsets(), ElementsAre(3, 4, 5));
  EXPECT_THAT(files_of(0, ".log"), SizeIs(3));
  EXPECT_THAT(files_of(0, "index"), SizeIs(4)) << "the active segment has none yet";
  EXPECT_THAT(node->read({topic, 0, Offset{2}}).error, FailsWith(ErrorCode::kOffsetOutOfRange));
  crash_and_restart();
  EXPECT_THAT(offsets(), ElementsAre(3, 4, 5));
  EXPECT_THAT(node->runtime().complaints(), IsEmpty());
}

TEST_F(Expiry, ByTimeStopsAtTheFirstSegmentWithAYoungRecord) {
  start_with({{"retention.ms", "60000"}});
  const Timestamp old{now().value - 60'001};
  for (const Timestamp time : {old, now(), old, old}) {
    send({{"k", random.bytes(4000), time}});
  }
  let_upkeep_run();
  EXPECT_THAT(offsets(), ElementsAre(1, 2, 3));
}

TEST_F(Expiry, ALogThatExpiresWholeKeepsItsOffsetsAndItsProducers) {
  start_with({{"retention.ms", "60000"}});
  const std::vector records{record("a"), record("b")};
  const BatchShape idempotent{.producer = {7}};
  send(records, idempotent);
  node->world.shift_wall_time(61s);
  let_upkeep_run();
  EXPECT_THAT(offsets(), IsEmpty());
  crash_and_restart();
  EXPECT_EQ(log_start(), 2);
  EXPECT_THAT(try_send(records, idempotent), IsOkAnd(Offset{0})) << "a retry";
  EXPECT_THAT(try_send({record("c")}), IsOkAnd(Offset{2}));
}

TEST_F(Expiry, RecordsWithoutATimeGoByTheirFiles) {
  start_with({{"retention.ms", "60000"}});
  send({{"k", "v", kNoTimestamp}});
  restart();
  let_upkeep_run();
  EXPECT_THAT(offsets(), ElementsAre(0));
  node->world.shift_wall_time(61s);
  let_upkeep_run();
  EXPECT_THAT(offsets(), IsEmpty());
}

TEST_F(Expiry, ANewRecordWithoutATimeDoesNotGoByAFileThatItHasNotReached) {
  start_with({{"retention.ms", "60000"}});
  node->world.shift_wall_time(61s);
  send({{"k", "v", kNoTimestamp}});
  let_upkeep_run();
  EXPECT_THAT(offsets(), ElementsAre(0));
}

TEST_F(Expiry, AShortenedTimeIndexExpiresNothingEarly) {
  start_with({{"retention.ms", "60000"}, {"index.interval.bytes", "0"}});
  const Timestamp old{now().value - 90'000};
  for (const Timestamp time : {old, old, now()}) {
    send({{"k", "v", time}});
  }
  send_segment();
  ASSERT_THAT(node->stop(), IsOk());
  node->files.resize(files_of(0, ".timeindex").at(0), 12);
  start_again();
  let_upkeep_run();
  EXPECT_THAT(offsets(), ElementsAre(0, 1, 2, 3));
}

TEST_F(Expiry, ADamagedTimeIndexExpiresNothingEarly) {
  start_with({{"retention.ms", "60000"}});
  send_segment();
  send_segment();
  ASSERT_THAT(node->stop(), IsOk());
  node->files.overwrite(files_of(0, ".timeindex").at(0), 2, std::string(1, '\0'));
  start_again();
  let_upkeep_run();
  EXPECT_THAT(offsets(), ElementsAre(0, 1));
}

TEST_F(Expiry, ACompactedTopicIgnoresTheLimitsUnlessItAlsoDeletes) {
  for (const std::string policy : {"compact", "compact,delete"}) {
    start_with({{"cleanup.policy", policy}, {"retention.bytes", "1"}});
    send_segment("a");
    send_segment("b");
    let_upkeep_run();
    EXPECT_EQ(log_start(), policy == "compact" ? 0 : 1);
  }
}

TEST_F(Expiry, BytesOnLoanOutliveTheirSegment) {
  start_with({{"segment.bytes", "100000"}});
  send({record("k", 90'000)});
  send({record("k", 90'000)});
  restart();
  const std::string expected = node->read({topic, 0, Offset{0}}).bytes;
  std::optional<std::vector<Fetched>> slow;
  node->spawn(0, node->front().read({.items = {{topic, 0, Offset{0}}}, .loan = 5s}), slow);
  node->world.run_for(100ms);
  ASSERT_THAT(delete_records(Offset{1}), IsOk());
  let_upkeep_run();
  ASSERT_THAT(files_of(0, ".log"), SizeIs(1));
  EXPECT_THAT(node->run(0, node->front().port.delete_topic(topic->id)), IsOk());
  node->drain();
  EXPECT_EQ(slow->at(0).bytes_from_files, expected.size());
  EXPECT_TRUE(slow->at(0).bytes == expected);
}

TEST_F(Expiry, ALargeFileIsFreedInStepsUnlessItIsOnLoan) {
  start_with({{"segment.bytes", "5500000"}});
  for (int count = 0; count < 11; ++count) {
    send({record("k", 1'000'000)});
  }
  restart();
  std::vector<uint64_t> sizes;
  node->files.before_each([&](const sim::Operation& operation) {
    if (operation.kind == sim::Operation::Kind::kTruncate) {
      sizes.push_back(operation.position);
    }
  });
  const std::string expected = node->read({topic, 0, Offset{0}}).bytes;
  std::optional<std::vector<Fetched>> slow;
  node->spawn(0, node->front().read({.items = {{topic, 0, Offset{0}}}, .loan = 5s}), slow);
  node->world.run_for(100ms);
  ASSERT_THAT(delete_records(Offset{10}), IsOk());
  node->drain();
  node->files.before_each({});
  EXPECT_THAT(sizes, ElementsAre(4 * kMiB, 2 * kMiB, 0));
  EXPECT_TRUE(slow->at(0).bytes == expected);
}

TEST_F(Expiry, TheStepsAreGivenUpOnceAppendsOutrunThem) {
  start_with({{"segment.bytes", "5500000"}});
  for (int count = 0; count < 6; ++count) {
    send({record("k", 1'000'000)});
  }
  restart();
  size_t steps = 0;
  node->files.before_each([&](const sim::Operation& operation) {
    if (operation.kind == sim::Operation::Kind::kTruncate) {
      ++steps;
      for (ShardContext* shard : node->runtime().shards()) {
        shard->metrics.appended_bytes.add(100 * kMiB);
      }
    }
  });
  ASSERT_THAT(delete_records(Offset{5}), IsOk());
  let_upkeep_run();
  node->files.before_each({});
  EXPECT_EQ(steps, 2U) << "of three";
  EXPECT_THAT(files_of(0, ".log"), SizeIs(1));
}

using RecordDeletion = UpkeepFixture;

TEST_F(RecordDeletion, MovesTheStartAtOnceAndDurablyEvenIntoABatch) {
  start_with({});
  send_segment();
  send({record("a"), record("b"), record("c")});
  EXPECT_THAT(delete_records(Offset{2}), IsOkAnd(Offset{2}));
  EXPECT_THAT(delete_records(Offset{1}), IsOkAnd(Offset{2}));
  crash_and_restart();
  EXPECT_THAT(offsets(), ElementsAre(2, 3));
  EXPECT_THAT(node->read({topic, 0, Offset{1}}).error, FailsWith(ErrorCode::kOffsetOutOfRange));
  EXPECT_THAT(find_offset(*node, topic, OffsetQuery::Kind::kAtOrAfter), IsOkAnd(Offset{2}));
  let_upkeep_run();
  EXPECT_THAT(files_of(0, ".log"), SizeIs(1));
}

TEST_F(RecordDeletion, GoesNoFurtherThanTheHighWatermarkAndNotIntoACompactedTopic) {
  start_with({});
  send({record("a")});
  EXPECT_THAT(delete_records(Offset{2}), FailsWith(ErrorCode::kOffsetOutOfRange));
  EXPECT_THAT(delete_records(Offset{-2}), FailsWith(ErrorCode::kOffsetOutOfRange));
  EXPECT_THAT(delete_records(kNoOffset), IsOkAnd(Offset{1}));
  start_with({{"cleanup.policy", "compact"}});
  EXPECT_THAT(delete_records(Offset{0}), FailsWith(ErrorCode::kPolicyViolation));
}

TEST_F(RecordDeletion, OffsetsDoNotComeAgainIfTheDeletedRecordsWereNeverSynced) {
  start_with({{"durability", "write"}});
  send({record("a"), record("b")});
  ASSERT_THAT(delete_records(Offset{1}), IsOk());
  node->crash(sim::Crash::kPowerCut);
  node->files.overwrite("/data/millrace.0.journal", 0, std::string(kBlockBytes, '\0'));
  start_again();
  EXPECT_THAT(try_send({record("c")}), IsOkAnd(Offset{1}));
  crash_and_restart(sim::Crash::kProcessKilled);
  EXPECT_THAT(offsets(), ElementsAre(1));
}

}  // namespace
}  // namespace millrace
