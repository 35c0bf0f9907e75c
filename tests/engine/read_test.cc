#include <algorithm>

#include "tests/engine/engine_fixture.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

class Reading : public EngineFixture {
 protected:
  std::vector<Fetched> fetch(Fetch request, size_t shard = 0) {
    return node->run(shard, node->front(shard).read(std::move(request)));
  }

  /// Reads from every offset with a seeded limit, and yields how many bytes came from files.
  size_t read_every_offset() {
    size_t from_files = 0;
    const std::vector<std::string>& log = logs[0];
    for (size_t number = 0; number < log.size(); ++number) {
      const BatchHeader header(as_bytes(log[number]));
      for (Offset offset = header.base_offset(); offset <= header.last_offset(); ++offset.value) {
        const size_t limit = random.below(60'000);
        const Fetched fetched = node->read({topic, 0, offset, limit}, random.below(2));
        const size_t count = split_batches(fetched.bytes).size();
        EXPECT_TRUE(count == 1 || (count > 1 && fetched.bytes.size() <= limit)) << offset.value;
        EXPECT_TRUE(are_batches(fetched.bytes, number, count)) << offset.value;
        from_files += fetched.bytes_from_files;
      }
    }
    return from_files;
  }

  void append_mixed_sizes() {
    for (int count = 0; count < 80; ++count) {
      append({.value_bytes = random.between(1, random.one_in(5) ? 30'000 : 300),
              .records = static_cast<int32_t>(random.between(1, 3))});
    }
  }

  Result<TimedOffset> find(OffsetQuery::Kind kind, int64_t time = 0) {
    const size_t shard = random.below(2);
    return node->run(shard,
                     node->front(shard).port.find_offset(topic->partitions[0], {kind, {time}}));
  }
};

TEST_F(Reading, EveryOffsetIsServedFromMemoryAndAfterARestartFromFiles) {
  start();
  append_mixed_sizes();
  EXPECT_EQ(read_every_offset(), 0);
  restart();
  EXPECT_GT(read_every_offset(), 0);
}

TEST_F(Reading, EveryOffsetIsServedAcrossSegmentsAndWhereFilesMeetMemory) {
  start({{"log.segment.bytes", "100000"},
         {"tail.cache.bytes", "0"},
         {"journal.bypass.bytes", "20000"}});
  append_mixed_sizes();
  EXPECT_GT(read_every_offset(), 0);
  crash_and_restart();
  append_mixed_sizes();
  EXPECT_GT(read_every_offset(), 0);
}

TEST_F(Reading, TheCopyPathServesEveryOffsetWithoutLendingAFile) {
  start({{"read.path", "copy"},
         {"log.segment.bytes", "100000"},
         {"tail.cache.bytes", "0"},
         {"journal.bypass.bytes", "20000"}});
  append_mixed_sizes();
  EXPECT_EQ(read_every_offset(), 0);
  EXPECT_GT(total(&Metrics::read_copy_bytes), 0);
  EXPECT_EQ(total(&Metrics::rolled_segments), files_of(0, ".log").size() - 1);
}

TEST_F(Reading, CopiesAreAsLargeAsSplicesUntilStalledReadersHaveSpentTheMemory) {
  constexpr size_t kBudget = 12 * kMiB;
  start({{"read.path", "copy"}}, 1, {.shard_count = 1, .shard_memory_bytes = kBudget});
  for (int count = 0; count < 5; ++count) {
    append({.value_bytes = 500'000});
  }
  ASSERT_THAT(node->stop(), IsOk());
  require_success(node->start({.shard_count = 1, .shard_memory_bytes = kBudget}));
  topic = node->topic("t");
  EXPECT_TRUE(are_batches(node->read({topic, 0}).bytes, 0, 5));

  const Fetch stalled{.items = {{.topic = topic, .deferrable = true}}, .loan = 10s};
  std::vector<std::optional<std::vector<Fetched>>> replies(30);
  for (auto& reply : replies) {
    node->spawn(0, node->front().read(stalled), reply);
  }
  node->world.run_for(5s);
  const BufferPool& pool = node->runtime().shard().buffers;
  EXPECT_LE(pool.used(), kBudget);
  EXPECT_NEAR(static_cast<double>(pool.copied()), kBudget * 3.0 / 8, 500000);
  EXPECT_TRUE(are_batches(node->read({topic, 0}).bytes, 0, 3)) << "this one is not deferrable";

  node->drain();
  std::map<size_t, int> replies_by_batches;
  for (const auto& reply : replies) {
    const std::string& bytes = reply->front().bytes;
    EXPECT_TRUE(are_batches(bytes, 0, split_batches(bytes).size()));
    ++replies_by_batches[split_batches(bytes).size()];
  }
  EXPECT_THAT(replies_by_batches,
              ElementsAre(testing::Key(0), testing::Key(1), testing::Pair(5, 1)));
  EXPECT_EQ(pool.copied(), 0);
}

TEST_F(Reading, ARangeEndsWithTheBatchThatHoldsItsLastOffset) {
  start({{"log.segment.bytes", "100000"}, {"tail.cache.bytes", "0"}});
  append_mixed_sizes();
  const int64_t end = BatchHeader(as_bytes(logs[0].back())).last_offset().value + 1;
  for (Offset from{0}; from.value < end; ++from.value) {
    const Offset until = from + static_cast<int64_t>(random.between(1, 40));
    Offset next = from;
    while (next < until && next.value < end) {
      const Fetched fetched = node->read({topic, 0, next, SIZE_MAX, until});
      const std::string last = split_batches(fetched.bytes).back();
      ASSERT_LT(BatchHeader(as_bytes(last)).base_offset(), until);
      ASSERT_EQ(fetched.next, BatchHeader(as_bytes(last)).last_offset() + 1);
      next = fetched.next;
    }
  }
}

TEST_F(Reading, TheEndIsEmptyAndBeyondItIsOutOfRange) {
  start();
  EXPECT_THAT(node->read({topic, 0, Offset{0}}).error, IsOk());
  append({.records = 3});
  const Fetched at_end = node->read({topic, 0, Offset{3}});
  EXPECT_THAT(at_end.error, IsOk());
  EXPECT_THAT(at_end.bytes, IsEmpty());
  EXPECT_EQ(at_end.high_watermark, Offset{3});
  for (const int64_t offset : {int64_t{4}, int64_t{-1}, INT64_MAX, INT64_MIN}) {
    EXPECT_THAT(node->read({topic, 0, Offset{offset}}).error,
                FailsWith(ErrorCode::kOffsetOutOfRange));
  }
}

TEST_F(Reading, LimitsCutAtWholeBatchesAndOnlyTheFirstBatchMayExceedThem) {
  start({}, 4);
  for (int32_t partition = 1; partition < 4; ++partition) {
    for (int count = 0; count < 3; ++count) {
      append({}, partition);
    }
  }
  const size_t size = logs[1][0].size();
  const auto counts = [&](size_t each, size_t overall) {
    Fetch request{.bytes_max = overall};
    for (int32_t partition = 0; partition < 4; ++partition) {
      request.items.push_back({topic, partition, Offset{0}, each});
    }
    std::vector<size_t> batches;
    for (const Fetched& fetched : fetch(request)) {
      batches.push_back(split_batches(fetched.bytes).size());
      EXPECT_EQ(fetched.bytes.size(), batches.back() * size);
    }
    return batches;
  };
  for (int life = 0; life < 2; ++life) {
    EXPECT_THAT(counts(SIZE_MAX, SIZE_MAX), ElementsAre(0, 3, 3, 3));
    EXPECT_THAT(counts(2 * size, SIZE_MAX), ElementsAre(0, 2, 2, 2));
    EXPECT_THAT(counts(2 * size - 1, SIZE_MAX), ElementsAre(0, 1, 1, 1));
    EXPECT_THAT(counts(SIZE_MAX, 4 * size - 1), ElementsAre(0, 3, 0, 0));
    EXPECT_THAT(counts(SIZE_MAX, 6 * size), ElementsAre(0, 3, 3, 0));
    EXPECT_THAT(counts(1, SIZE_MAX), ElementsAre(0, 1, 0, 0));
    EXPECT_THAT(counts(SIZE_MAX, 0), ElementsAre(0, 1, 0, 0));
    restart();
  }
}

TEST_F(Reading, ALongPollIsWokenByAnAppendOnAnyShard) {
  start({}, 3, {.shard_count = 3});
  for (int32_t written = 0; written < 3; ++written) {
    Fetch request{.bytes_min = 1, .wait = 10min};
    for (int32_t partition = 0; partition < 3; ++partition) {
      request.items.push_back({topic, partition, Offset{partition < written ? 1 : 0}});
    }
    std::optional<std::vector<Fetched>> fetched;
    node->spawn(1, node->front(1).read(request), fetched);
    node->world.run_for(1s);
    EXPECT_FALSE(fetched);
    append({}, written);
    node->world.run_for(1s);
    ASSERT_TRUE(fetched);
    EXPECT_TRUE(are_batches(fetched->at(written).bytes, 0, 1, written));
  }
}

TEST_F(Reading, ALongPollAddsUpItsMinimumOverShards) {
  start({}, 2);
  std::optional<std::vector<Fetched>> fetched;
  const Fetch request{.items = {{topic, 0}, {topic, 1}}, .bytes_min = 2000, .wait = 10min};
  node->spawn(0, node->front().read(request), fetched);
  append({.value_bytes = 1000}, 0);
  node->world.run_for(1s);
  EXPECT_FALSE(fetched);
  append({.value_bytes = 1000}, 1);
  node->world.run_for(1s);
  ASSERT_TRUE(fetched);
  EXPECT_TRUE(are_batches(fetched->at(0).bytes, 0, 1, 0));
  EXPECT_TRUE(are_batches(fetched->at(1).bytes, 0, 1, 1));
}

TEST_F(Reading, ALongPollEndsAtItsDeadlineOrWhenHurriedOrOnAnError) {
  start({}, 2);
  append();
  const auto seconds_taken = [&](const Fetch& request) {
    const Instant before = node->world.now();
    EXPECT_TRUE(are_batches(fetch(request)[0].bytes, 0, 1));
    return (node->world.now() - before) / 1s;
  };
  Fetch request{.items = {{topic, 0}, {topic, 1}}, .bytes_min = kMiB, .wait = 9s};
  EXPECT_EQ(seconds_taken(request), 9);
  request.hurry_after = 2s;
  EXPECT_EQ(seconds_taken(request), 2);
  request.hurry_after = 0s;
  EXPECT_EQ(seconds_taken(request), 0);
  request.hurry_after.reset();
  request.items[1].offset = Offset{5};
  EXPECT_EQ(seconds_taken(request), 0);
}

TEST_F(Reading, ALongPollDoesNotWaitAtTheEndOfASegment) {
  start({{"log.segment.bytes", "1024"}});
  for (int count = 0; count < 10; ++count) {
    append({.value_bytes = 600});
  }
  restart();
  const Instant before = node->world.now();
  EXPECT_THAT(fetch({.items = {{topic, 0}}, .bytes_min = 2000, .wait = 9s})[0].bytes,
              testing::StartsWith(logs[0][0]));
  EXPECT_LT(node->world.now() - before, 1s);
}

TEST_F(Reading, TimeLookupsAgreeWithAScanOfEveryRecord) {
  using enum OffsetQuery::Kind;
  start({{"log.segment.bytes", "5000"}, {"log.index.interval.bytes", "500"}});
  EXPECT_THAT(find(kAtOrAfter, 0), IsOkAnd(TimedOffset{}));
  EXPECT_THAT(find(kLatestTime), IsOkAnd(TimedOffset{}));

  std::vector<TimedOffset> records;
  for (int64_t count = 0; count < 60; ++count) {
    const Timestamp time{20 * count + static_cast<int64_t>(random.below(200))};
    append({.records = 3, .time = time, .codec = count % 4 == 0 ? Codec::kLz4 : Codec::kNone});
    for (int64_t record = 0; record < 3; ++record) {
      records.push_back({Offset{3 * count + record}, Timestamp{time.value + 10 * record}});
    }
  }
  const auto compare = [&] {
    EXPECT_EQ(find(kStart).value().offset, Offset{0});
    EXPECT_EQ(find(kEnd).value().offset, Offset{180});
    EXPECT_THAT(find(kLatestTime),
                IsOkAnd(*std::ranges::max_element(records, {}, &TimedOffset::timestamp)));
    for (int64_t time = 0; time < 1450; time += 7) {
      const auto first = std::ranges::find_if(
          records, [&](const TimedOffset& record) { return record.timestamp.value >= time; });
      ASSERT_THAT(find(kAtOrAfter, time), IsOkAnd(first == records.end() ? TimedOffset{} : *first))
          << time;
    }
  };
  compare();
  crash_and_restart();
  compare();
  restart();
  compare();
}

}  // namespace
}  // namespace millrace
