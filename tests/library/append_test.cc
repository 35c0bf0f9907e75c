#include <algorithm>
#include <random>
#include <set>

#include "tests/library/fixture.h"

namespace millrace {
namespace {

using Appending = Library;

std::string shown(Bytes field) {
  return field.is_null() ? "null" : '"' + std::string(field.text()) + '"';
}

std::string shown(const Record& record) {
  std::string text = std::to_string(record.timestamp) + shown(record.key) + shown(record.value);
  for (const Header& header : record.headers) {
    text += shown(header.key) + '=' + shown(header.value);
  }
  return text;
}

TEST_F(Appending, EveryFieldComesBackInEveryCodecFromMemoryAndFromFiles) {
  start();
  std::mt19937 random(1);
  std::string noise(300'000, ' ');
  std::ranges::generate(noise, [&] { return static_cast<char>('a' + (random() % 4)); });
  const auto field = [&](size_t bytes_max) {
    const size_t size = random() % 3 == 0 ? 0 : random() % bytes_max;
    return random() % 4 == 0 ? Bytes() : Bytes(noise.data() + (random() % 1000), size);
  };
  std::vector<std::string> expected;
  for (int32_t batch = 0; batch < 25; ++batch) {
    const std::array<Header, 2> headers{{{Bytes(""), field(9)}, {Bytes("h"), field(200)}}};
    std::vector<Record> records(1 + (random() % 6));
    for (Record& record : records) {
      record = {field(20), field(100'000), std::span(headers).first(random() % 3),
                1 + static_cast<int64_t>(random() % 1000)};
      expected.push_back(shown(record));
    }
    const Result stored = log.append_all(records, {.compression = batch % 5});
    ASSERT_TRUE(ok(stored));
    EXPECT_EQ(stored.effect, MILLRACE_WRITTEN);
    EXPECT_EQ(stored.next, std::ssize(expected));
    EXPECT_EQ(stored.offset, stored.next - std::ssize(records));
  }
  for (const char* source : {"read_memory_bytes", "read_copy_bytes"}) {
    std::vector<std::string> found;
    while (found.size() < expected.size()) {
      const Loan loan = log.read({.from = std::ssize(found)});
      ASSERT_TRUE(ok(loan.for_each([&](const Record& each) { found.push_back(shown(each)); })));
    }
    EXPECT_TRUE(found == expected);
    EXPECT_GT(statistic(source), 500'000U) << source;
    start({{"log.retention.ms", "-1"}});
  }
}

TEST_F(Appending, TheSettingsForIoApplyAndWritesAreCounted) {
  const std::vector<Setting> settings{{"io.depth", "1"},
                                      {"io.poll", "sqpoll"},
                                      {"read.path", "copy"},
                                      {"log.segment.bytes", "100000"}};
  start(settings);
  const std::vector<std::string> values = fill(4, 40'000);
  EXPECT_GT(statistic("written_bytes"), 160'000U);
  EXPECT_GE(statistic("flushes"), 4U);
  EXPECT_EQ(statistic("rolled_segments"), 1U);
  start(settings);
  EXPECT_TRUE(all_values(log) == values);
}

TEST_F(Appending, ARecordWithoutATimeGetsThePresentOne) {
  start();
  const auto clock = [] { return std::chrono::system_clock::now().time_since_epoch() / 1ms; };
  const int64_t before = clock();
  EXPECT_EQ(log.append({.value = "v"}).timestamp, -1);
  EXPECT_THAT(log.find(MILLRACE_FIND_LATEST_TIME).timestamp,
              testing::AllOf(testing::Ge(before), testing::Le(clock())));
  ASSERT_TRUE(
      ok(engine.alter_topic("t", {.settings = {{"message.timestamp.type", "LogAppendTime"}}})));
  EXPECT_GE(log.append({.value = "v", .timestamp = 5}).timestamp, before);
}

TEST_F(Appending, AReadyMadeBatchIsCheckedAndStored) {
  start();
  ASSERT_TRUE(ok(log.append_all(std::array{Record{.value = "a"}, Record{.value = "b"}},
                                {.compression = MILLRACE_LZ4})));
  const std::string batch = bytes_of(log.read());
  EXPECT_EQ(log.append_batch(batch, {.acks = MILLRACE_ACKS_LEADER}).offset, 2);

  std::string flipped = batch;
  flipped.back() ^= 1;
  EXPECT_TRUE(refused(log.append_batch(flipped), MILLRACE_CORRUPT, ""));
  for (size_t size = 0; size < batch.size(); ++size) {
    const Result cut = log.append_batch(batch.substr(0, size));
    EXPECT_TRUE(!cut && cut.effect == MILLRACE_NOTHING_WRITTEN) << size;
  }
  EXPECT_FALSE(log.append_batch(batch + batch));
  EXPECT_TRUE(refused(log.append_batch(batch, {.compression = MILLRACE_ZSTD}),
                      MILLRACE_INVALID_ARGUMENT, "ready-made"));
  EXPECT_THAT(all_values(log), ElementsAre("a", "b", "a", "b"));
}

TEST_F(Appending, BadRecordsAreRefused) {
  start();
  const auto refuses = [&](const Record& record, const AppendOptions& options,
                           std::string_view why) {
    return refused(log.append(record, options), MILLRACE_INVALID_ARGUMENT, why);
  };
  const Header nameless{};
  EXPECT_TRUE(refuses({.headers = {&nameless, 1}}, {}, "a header's key is null"));
  EXPECT_TRUE(refuses({.value = millrace_bytes{nullptr, 3}}, {}, "null for data"));
  EXPECT_TRUE(refuses({}, {.acks = 7}, "MILLRACE_ACKS"));
  EXPECT_TRUE(refuses({}, {.compression = 5}, "compression"));
  EXPECT_TRUE(refuses({}, {.producer = {{.id = -1}}}, "negative"));
  EXPECT_TRUE(refused(log.append_all({}), MILLRACE_INVALID_ARGUMENT, "at least one"));
  EXPECT_TRUE(refused(log.append({.value = std::string(2 * kMiB, 'x')}), MILLRACE_TOO_LARGE,
                      "max.message.bytes"));
  EXPECT_TRUE(refused(log.append({.value = Bytes("x", SIZE_MAX)}), MILLRACE_TOO_LARGE, "memory"));
  EXPECT_TRUE(refused(log.append_batch(Bytes("x", SIZE_MAX)), MILLRACE_TOO_LARGE, "memory"));
  ASSERT_TRUE(ok(engine.alter_topic("t", {.settings = {{"cleanup.policy", "compact"}}})));
  EXPECT_TRUE(refused(log.append({.value = "v"}), MILLRACE_INVALID_RECORD, "key"));
  EXPECT_EQ(log.measure().end, 0);
}

TEST_F(Appending, BatchesOfEverySizeUpToAQuarterOfTheMemoryGetThrough) {
  start({{"memory", "16MiB"}, {"message.max.bytes", "8MiB"}});
  std::vector<std::string> values;
  for (size_t size = 400'000; size < 2 * kMiB - 200; size += 123'457) {
    values.emplace_back(size, static_cast<char>(size));
    ASSERT_TRUE(ok(log.append({.value = values.back()})));
  }
  EXPECT_TRUE(
      refused(log.append({.value = std::string(2 * kMiB, 'x')}), MILLRACE_TOO_LARGE, "quarter"));
  EXPECT_TRUE(all_values(log) == values);
}

TEST_F(Appending, AnIdempotentRepeatIsStoredOnceEvenAfterARestart) {
  start();
  const int64_t id = engine.new_producer().number;
  const auto append = [&](const char* value, int32_t sequence, int16_t epoch = 0) {
    return log.append({.value = value}, {.producer = {{id, sequence, epoch}}});
  };
  EXPECT_EQ(append("a", 0).offset, 0);
  EXPECT_EQ(append("b", 1).offset, 1);
  start();
  EXPECT_GT(engine.new_producer().number, id);
  EXPECT_EQ(append("a", 0).offset, 0);
  EXPECT_TRUE(refused(append("d", 3), MILLRACE_OUT_OF_SEQUENCE, ""));
  EXPECT_EQ(append("c", 0, 1).offset, 2);
  EXPECT_TRUE(refused(append("x", 2), MILLRACE_STALE_PRODUCER, ""));
  EXPECT_TRUE(refused(log.append({.value = "x"}, {.producer = {{id + 1, 1, 0}}, .pipelined = true}),
                      MILLRACE_OUT_OF_SEQUENCE, ""));
  EXPECT_THAT(all_values(log), ElementsAre("a", "b", "c"));
}

TEST_F(Appending, AFullShardRefusesCallersThatWillNotWaitAndHoldsUpTheOthers) {
  start({{"memory", "16MiB"}});
  const std::string value(10'000, 'x');
  int64_t accepted = 0;
  int64_t stored = 0;
  const auto count = [&stored](const Result& result) { stored += ok(result) ? 1 : 0; };
  std::future<Result> patient;
  {
    const std::promise<void> stalled = stall(log.locate().shard);
    while (log.append({.value = value}, {}, queue.then(count))) {
      ASSERT_LE(++accepted * value.size(), kMiB) << "an eighth of the shard's memory";
    }
    EXPECT_GT(accepted, 90);
    EXPECT_TRUE(refused(log.append({.value = value}, {}, queue.then(count)), MILLRACE_OVERLOADED,
                        "no room"));
    patient = std::async(std::launch::async, [&] { return log.append({.value = value}); });
    EXPECT_EQ(patient.wait_for(20ms), std::future_status::timeout);
  }
  EXPECT_EQ(patient.get().offset, accepted);
  run_until([&] { return stored == accepted; });
}

TEST_F(Appending, SmallAppendsDoNotPassALargeOneThatWaitsForRoom) {
  start({{"memory", "16MiB"}});
  const std::string large(400'000, 'x');
  const auto ignore = [](const Result&) {};
  std::future<Result> patient;
  {
    const std::promise<void> stalled = stall(log.locate().shard);
    ASSERT_TRUE(ok(log.append({.value = large}, {}, on_shard(ignore))));
    ASSERT_TRUE(ok(log.append({.value = large}, {}, on_shard(ignore))));
    patient = std::async(std::launch::async, [&] { return log.append({.value = large}); });
    while (log.append({.value = "small"}, {}, on_shard(ignore))) {
      std::this_thread::sleep_for(10ms);
    }
  }
  EXPECT_LT(patient.get().offset, 900) << "there was room for 970 small ones";
}

TEST_F(Appending, CallbacksRunOnTheOwningShardAndCanGoOnFromThere) {
  start();
  struct Chain {
    void step() {
      threads.insert(std::this_thread::get_id());
      const auto next = [this](const Result& result) {
        result.next < 100 && result ? step() : finished.set_value(result);
      };
      EXPECT_TRUE(ok(partition.append({.value = "v"}, {}, on_shard(next))));
    }

    Partition partition;
    std::set<std::thread::id> threads = {};
    std::promise<Result> finished = {};
  };
  std::set<std::thread::id> shards;
  for (const int32_t index : {0, 1}) {
    Chain chain{partition(index)};
    ASSERT_TRUE(ok(engine.visit_shard(chain.partition.locate().shard,
                                      on_shard([&chain](const Result&) { chain.step(); }))));
    EXPECT_EQ(chain.finished.get_future().get().next, 100);
    EXPECT_EQ(chain.threads.size(), 1U);
    shards.merge(chain.threads);
    ASSERT_TRUE(ok(chain.partition.measure()));  // The shard has left the last callback.
  }
  EXPECT_EQ(shards.size(), 2U);
}

}  // namespace
}  // namespace millrace
