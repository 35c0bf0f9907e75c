#include <algorithm>
#include <deque>
#include <set>

#include "tests/engine/engine_fixture.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::EndsWith;

class Appending : public EngineFixture {
 protected:
  /// Puts `requests` in flight at once, each with a batch for every partition.
  void flood(size_t requests, size_t value_bytes) {
    std::deque<std::optional<std::vector<Result<Offset>>>> outcomes;
    std::deque<std::vector<Result<Offset>>> expected;
    for (size_t request = 0; request < requests; ++request) {
      std::vector<Write> writes;
      expected.emplace_back();
      for (int32_t partition = 0; topic->has({partition}); ++partition) {
        writes.push_back({topic, partition, batch({.value_bytes = value_bytes})});
        expected.back().emplace_back(expect_next(partition, writes.back().batch));
      }
      node->spawn(0, node->front().append(std::move(writes)), outcomes.emplace_back());
    }
    node->drain();
    for (size_t request = 0; request < requests; ++request) {
      for (size_t item = 0; item < expected[request].size(); ++item) {
        ASSERT_THAT(outcomes[request]->at(item), IsOkAnd(*expected[request][item]));
      }
    }
  }

  /// Gives every partition so many batches, and then tiny ones until there has been a write to a
  /// segment for each. Yields the least time between two of those.
  Duration shortest_pause_after(size_t batches, size_t value_bytes) {
    const uint64_t before = total(&Metrics::segment_writes);
    std::vector<Instant> writes;
    node->world.after_turn = [&] {
      writes.resize(total(&Metrics::segment_writes) - before, node->world.now());
    };
    for (size_t count = 0; count < batches; ++count) {
      flood(1, value_bytes);
    }
    for (size_t count = 0; count < 1000 && writes.size() < logs.size(); ++count) {
      flood(1, 1);
    }
    node->world.after_turn = nullptr;
    EXPECT_EQ(writes.size(), logs.size());

    Duration shortest = Duration::max();
    for (size_t index = 1; index < writes.size(); ++index) {
      shortest = std::min(shortest, writes[index] - writes[index - 1]);
    }
    return shortest;
  }
};

TEST_F(Appending, SmallBatchesGoThroughTheJournalAndLargeOnesStraightToTheSegment) {
  start();
  const size_t small = append({.records = 3}).size();
  EXPECT_EQ(total(&Metrics::journal_bytes), small);
  EXPECT_EQ(total(&Metrics::direct_bytes), 0);
  const size_t large = append({.value_bytes = kLarge}).size();
  EXPECT_EQ(total(&Metrics::journal_bytes), small);
  EXPECT_EQ(total(&Metrics::direct_bytes), large);
  append();
  EXPECT_TRUE(holds_everything());
  crash_and_restart();
  EXPECT_TRUE(holds_everything());
}

TEST_F(Appending, ManyQuietPartitionsShareOneWrite) {
  start({}, 50, {.shard_count = 1});
  flood(1, 100);
  const uint64_t before = total(&Metrics::journal_writes);
  flood(1, 100);
  EXPECT_EQ(total(&Metrics::journal_writes), before + 1);
  EXPECT_EQ(total(&Metrics::segment_writes), 0);
}

TEST_F(Appending, JournalledBytesFollowWithPausesUnlessPartitionsAreFarBehind) {
  start({{"journal.bytes", "32MiB"}}, 8, {.shard_count = 1});
  EXPECT_GE(shortest_pause_after(1, 70 * kKiB), 2ms);
  EXPECT_LT(shortest_pause_after(2, 140 * kKiB), 2ms);
  crash_and_restart();
  EXPECT_TRUE(holds_everything());
}

TEST_F(Appending, RequestsInFlightKeepTheirOrderOnEveryShard) {
  start({}, 5, {.shard_count = 3});
  flood(60, 500);
  EXPECT_TRUE(holds_everything());
}

TEST_F(Appending, EveryCodecIsStoredAsItWasSent) {
  start();
  for (const Codec codec : {Codec::kGzip, Codec::kSnappy, Codec::kLz4, Codec::kZstd}) {
    append({.records = 20, .codec = codec});
  }
  EXPECT_TRUE(holds_everything());
}

TEST_F(Appending, ABadBatchStoresNothingAndSparesItsNeighbours) {
  start({{"message.max.bytes", "1000"}}, 2);
  std::string damaged = batch();
  damaged.back() ^= 1;
  const Timestamp tomorrow{node->world.wall_time().value + 86'400'000};
  const std::string good = batch();
  const auto outcomes = node->run(0, node->front().append({{topic, 0, damaged},
                                                           {topic, 1, batch({.value_bytes = 1000})},
                                                           {topic, 1, batch({.time = tomorrow})},
                                                           {topic, 0, good}}));
  EXPECT_THAT(outcomes,
              ElementsAre(FailsWith(ErrorCode::kCorrupt), FailsWith(ErrorCode::kTooLarge),
                          FailsWith(ErrorCode::kInvalidTimestamp), IsOkAnd(expect_next(0, good))));
  EXPECT_TRUE(holds_everything());
}

TEST_F(Appending, SegmentsRollBySizeAndHoldNothingButTheBatches) {
  start({{"log.segment.bytes", "10000"}});
  flood(7, 3000);
  append({.value_bytes = 20'000});
  append();
  ASSERT_THAT(node->stop(), IsOk());

  const auto segments = files_of(0, ".log");
  ASSERT_THAT(segments, ElementsAre(EndsWith("/00000000000000000000.log"), EndsWith("03.log"),
                                    EndsWith("06.log"), EndsWith("07.log"), EndsWith("08.log")));
  std::string stored;
  for (const std::string& segment : segments) {
    stored += node->files.read(segment);
  }
  EXPECT_TRUE(are_batches(stored, 0, 9));
}

TEST_F(Appending, SegmentsRollByAge) {
  start({{"log.roll.ms", "60000"}});
  for (int minute_halves = 0; minute_halves < 3; ++minute_halves) {
    append({.time = node->world.wall_time()});
    node->world.run_for(31s);
  }
  restart();
  EXPECT_THAT(files_of(0, ".log"), ElementsAre(EndsWith("00.log"), EndsWith("02.log")));
  EXPECT_TRUE(holds_everything());
}

TEST_F(Appending, ATinyJournalWrapsAndFillsWithoutLosingAnything) {
  start({{"journal.bypass.bytes", "1MiB"}}, 40, {.shard_count = 1});
  for (int round = 0; round < 5; ++round) {
    flood(4, 10'000);
  }
  EXPECT_GT(total(&Metrics::journal_bytes), 2 * kMiB);
  EXPECT_GE(total(&Metrics::checkpoints), 2);
  crash_and_restart();
  EXPECT_TRUE(holds_everything());
}

Task<> append_in_turn(const Front& front, std::vector<Write> writes, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    const auto offsets = co_await front.append(writes);
    EXPECT_THAT(offsets.front(), IsOk());
  }
}

TEST_F(Appending, APartitionThatNeverStopsRollingDoesNotHoldUpCheckpoints) {
  start({{"log.segment.bytes", "1024"}, {"checkpoint.interval.ms", "10"}}, 1, {.shard_count = 1});
  for (int producer = 0; producer < 4; ++producer) {
    node->spawn(0, append_in_turn(node->front(), {{topic, 0, batch({.value_bytes = 2000})}}, 100));
  }
  node->drain();
  EXPECT_GE(total(&Metrics::checkpoints), 5);
}

TEST_F(Appending, ABatchLargerThanTheJournalAndTheMemoryBudgetIsStored) {
  start({{"message.max.bytes", "20MiB"}}, 1, {.shard_count = 2, .shard_memory_bytes = 8 * kMiB});
  append();
  append({.value_bytes = 9 * kMiB});
  append();
  crash_and_restart();
  EXPECT_TRUE(holds_everything());
}

TEST_F(Appending, ManyPartitionsStayWithinATinyMemoryBudget) {
  constexpr size_t kBudget = 2 * kMiB;
  start({}, 100, {.shard_count = 1, .shard_memory_bytes = kBudget});
  size_t peak = 0;
  node->files.before_each([&](const sim::Operation&) {
    peak = std::max(peak, node->runtime().shard().buffers.used());
  });
  for (int round = 0; round < 25; ++round) {
    flood(1, 4000);
  }
  node->files.before_each({});
  EXPECT_LT(peak, 2 * kBudget);
  EXPECT_TRUE(holds_everything());
}

TEST_F(Appending, BufferedModeNeverUsesDirectIo) {
  start({{"io.mode", "buffered"}});
  ASSERT_THAT(node->stop(), IsOk());
  node->files.fail_when([](const sim::Operation& operation) { return operation.direct; });
  start_again();
  append();
  append({.value_bytes = kLarge});
  append();
  EXPECT_EQ(node->files.failures(), 0);
  crash_and_restart();
  EXPECT_TRUE(holds_everything());
}

TEST_F(Appending, AFailedWriteIsNeitherAcknowledgedNorReadNorRetried) {
  for (const size_t value_bytes : {size_t{100}, kLarge}) {
    logs.clear();
    start();
    append();
    node->world.run_for(1s);
    node->files.fail_write_or_sync(0, ErrorCode::kNoSpace);
    EXPECT_THAT(node->append({topic, 0, batch({.value_bytes = value_bytes})}),
                FailsWith(ErrorCode::kIo));
    EXPECT_THAT(node->append({topic, 0, batch({.value_bytes = value_bytes})}),
                FailsWith(ErrorCode::kIo));
    EXPECT_LE(node->read({topic, 0, Offset{0}}).high_watermark, Offset{1});
    EXPECT_THAT(node->stop(), testing::Not(IsOk()));
    start_again();
    EXPECT_THAT(node->read_log(topic, 0), IsOkAnd(testing::StartsWith(logs[0][0])));
  }
}

class Idempotence : public EngineFixture {
 protected:
  Idempotence() {
    start({{"log.segment.bytes", "1024"}});
    producer = new_id();
  }

  ProducerId new_id(size_t shard = 0) {
    return node->run(shard, node->front(shard).port.new_producer_id()).value();
  }
  BatchShape shape(int32_t sequence, int16_t epoch = 0) {
    return {.records = 2, .producer = producer, .epoch = epoch, .sequence = sequence};
  }
  Result<Offset> send(const std::string& bytes) { return node->append({topic, 0, bytes}); }

  ProducerId producer;
};

TEST_F(Idempotence, TheLastFiveBatchesAreKnownAgainLiveAndAfterAnyRestart) {
  std::vector<std::string> sent;
  const auto append_and_retry_after = [&](const std::function<void()>& event) {
    for (int count = 0; count < 7; ++count) {
      sent.push_back(append(shape(static_cast<int32_t>(2 * sent.size()))));
    }
    event();
    EXPECT_THAT(send(sent[sent.size() - 6]), FailsWith(ErrorCode::kOutOfOrderSequence));
    for (size_t number = sent.size() - 5; number < sent.size(); ++number) {
      EXPECT_THAT(send(sent[number]), IsOkAnd(Offset{static_cast<int64_t>(2 * number)}));
    }
  };
  append_and_retry_after([] {});
  append_and_retry_after([&] { crash_and_restart(); });
  append_and_retry_after([&] { restart(); });
  append_and_retry_after([&] {
    node->world.run_for(2min);
    crash_and_restart();
  });
  EXPECT_TRUE(holds_everything());
}

TEST_F(Idempotence, GapsAndOldEpochsAreRefused) {
  EXPECT_THAT(send(batch(shape(2))), FailsWith(ErrorCode::kOutOfOrderSequence));
  append(shape(0));
  EXPECT_THAT(send(batch(shape(3))), FailsWith(ErrorCode::kOutOfOrderSequence));
  EXPECT_THAT(send(batch(shape(2, 1))), FailsWith(ErrorCode::kOutOfOrderSequence));
  append(shape(0, 1));
  EXPECT_THAT(send(batch(shape(2))), FailsWith(ErrorCode::kStaleProducerEpoch));
  EXPECT_TRUE(holds_everything());
}

TEST_F(Idempotence, ARetryOfABatchInFlightSharesItsFailure) {
  const std::string bytes = batch(shape(0));
  node->files.fail_when([](const sim::Operation& operation) {
    return operation.kind == sim::Operation::Kind::kWrite;
  });
  std::array<std::optional<std::vector<Result<Offset>>>, 2> outcomes;
  for (auto& outcome : outcomes) {
    node->spawn(0, node->front().append({{topic, 0, bytes}}), outcome);
  }
  node->drain();
  EXPECT_THAT(outcomes, testing::Each(testing::Optional(ElementsAre(FailsWith(ErrorCode::kIo)))));
}

TEST_F(Idempotence, AProducerIdIsNeverGivenOutTwice) {
  std::set<ProducerId> given{producer};
  for (int life = 0; life < 3; ++life) {
    std::array<std::optional<Result<ProducerId>>, 1200> ids;
    for (size_t number = 0; number < ids.size(); ++number) {
      node->spawn(number % 2, node->front(number % 2).port.new_producer_id(), ids[number]);
    }
    node->drain();
    for (const auto& id : ids) {
      ASSERT_TRUE(given.insert(id->value()).second);
    }
    crash_and_restart();
  }
}

}  // namespace
}  // namespace millrace
