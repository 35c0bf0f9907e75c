#include <poll.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>

#include "tests/library/fixture.h"

namespace millrace {
namespace {

using Engines = Library;
using Topics = Library;
using Positions = Library;
using Queues = Library;

TEST_F(Engines, ABadStartNamesItsCause) {
  const std::string path = directory.path();
  EXPECT_TRUE(refused(Engine::open({.directory = path, .settings = {{"shardz", "1"}}}),
                      MILLRACE_INVALID_ARGUMENT, "shards"));
  EXPECT_TRUE(refused(Engine::open({.directory = path, .settings = {{"shards", std::nullopt}}}),
                      MILLRACE_INVALID_ARGUMENT, "shards is null"));
  EXPECT_TRUE(refused(Engine::open({.directory = path, .settings = {{"memory", "1k"}}}),
                      MILLRACE_INVALID_ARGUMENT, "memory is too small"));
  EXPECT_TRUE(refused(Engine::open({.directory = path, .settings_file = path + "/none"}),
                      MILLRACE_NOT_FOUND, "none"));
  start();
  EXPECT_TRUE(refused(Engine::open({.directory = path}), MILLRACE_BUSY, path));
}

TEST_F(Engines, SettingsOverrideAFileAsPeopleSaveIt) {
  const std::string file = directory.path("node.properties");
  std::ofstream(file) << "\xef\xbb\xbfshards = 3 \r\n\r\nnode.id=7\r\nnum.io.threads=8\r\n";
  std::string lines;
  std::mutex mutex;
  const auto note = [&](int32_t level, std::string_view line) {
    const std::scoped_lock lock(mutex);
    lines += level == MILLRACE_WARNING ? line : "";
  };
  auto opened = Engine::open({.directory = directory.path("data"),
                              .settings = {{"shards", "1"}},
                              .settings_file = file,
                              .log = note});
  EXPECT_EQ(opened->shard_count(), 1);
  EXPECT_EQ(opened->node_id(), 7);
  ASSERT_TRUE(ok(opened->close()));
  EXPECT_THAT(lines, HasSubstr("num.io.threads"));
}

TEST_F(Engines, ItLeavesTheProcessAsItFoundIt) {
  const auto state = [] {
    std::string lines;
    std::ifstream status("/proc/thread-self/status");
    for (std::string line; std::getline(status, line);) {
      lines += line.starts_with("SigBlk") || line.starts_with("SigIgn") ||
                       line.starts_with("SigCgt") || line.starts_with("Cpus_allowed")
                   ? line
                   : "";
    }
    const std::filesystem::directory_iterator descriptors("/proc/self/fd");
    return lines + std::to_string(std::distance(begin(descriptors), end(descriptors)));
  };
  std::jthread([] {}).join();  // The C library sets a handler of its own for the first thread.
  const std::string before = state();
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  start();
  fill(3, 10);
  bool blocks_signals = false;
  EXPECT_TRUE(ok(engine.visit_shard(1, queue.then([](const Result&) {}))));
  EXPECT_TRUE(ok(engine.visit_shard(1, on_shard([&](const Result&) {
                                      sigset_t mask;
                                      pthread_sigmask(SIG_BLOCK, nullptr, &mask);
                                      blocks_signals = sigismember(&mask, SIGINT) == 1;
                                    }))));
  log = {};
  engine = {};
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
  EXPECT_TRUE(blocks_signals);
  EXPECT_EQ(state(), before);
}

TEST_F(Engines, SegmentsKeepToTheirShareOfDescriptors) {
  const auto open_descriptors = [] {
    const std::filesystem::directory_iterator descriptors("/proc/self/fd");
    return std::distance(begin(descriptors), end(descriptors));
  };
  start({{"segment.descriptors.max", "16"}, {"journal.bypass.bytes", "4KiB"}});
  const ptrdiff_t before = open_descriptors();
  ASSERT_TRUE(ok(engine.create_topic("wide", {.partitions = 100})));
  for (int32_t index = 0; index < 100; ++index) {
    ASSERT_TRUE(ok(partition(index, "wide").append({.value = std::string(300'000, 'x')})));
  }
  EXPECT_LT(open_descriptors(), before + 50);
}

TEST_F(Engines, AThreadMayAppendAndReadWhileItEnds) {
  struct LastWords {
    ~LastWords() {
      EXPECT_TRUE(ok(log.append({.value = "last"})));
      EXPECT_THAT(all_values(log), ElementsAre("first", "last"));
    }
    const Partition& log;
  };
  start();
  std::jthread([this] {
    thread_local const LastWords words{log};
    EXPECT_TRUE(ok(log.append({.value = "first"})));
    EXPECT_THAT(all_values(log), ElementsAre("first"));
  }).join();
  EXPECT_EQ(log.measure().end, 2);
}

TEST_F(Engines, ACancelledThreadFinishesItsCall) {
  start();
  int32_t code = -1;
  std::jthread([&] {
    pthread_cancel(pthread_self());
    code = millrace_measure(log.get(), nullptr).code;
    int ignored = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &ignored);
  }).join();
  EXPECT_EQ(code, MILLRACE_OK);
}

/// Makes every call that takes one of the handles.
std::vector<Result> every_call(const Engine& engine, const Partition& log) {
  const auto ignore = [](const auto&) {};
  return {engine.create_topic("u"),
          engine.alter_topic("t", {}),
          engine.delete_topic("t"),
          engine.partition("t", 0),
          engine.new_producer(),
          engine.visit_shard(0),
          engine.list_topics(ignore),
          engine.list_partitions("", 0, ignore),
          engine.list_nodes(ignore),
          engine.list_statistics(ignore),
          engine.await_change(0, 1s),
          log.append({.value = "v"}),
          log.append_batch("b"),
          log.read(),
          log.send({}, 0),
          log.interrupt(),
          log.locate(),
          log.measure(),
          log.find(MILLRACE_FIND_TIME),
          log.trim(0),
          log.store_position("r", 0),
          log.load_position("r")};
}

TEST_F(Engines, EveryCallRefusesANullHandle) {
  for (const Result& result : every_call(engine, log)) {
    EXPECT_TRUE(refused(result, MILLRACE_INVALID_ARGUMENT, "the handle is null"));
  }
  EXPECT_TRUE(refused(engine.close(), MILLRACE_INVALID_ARGUMENT, "null"));
  EXPECT_TRUE(refused(millrace_open(nullptr, nullptr), MILLRACE_INVALID_ARGUMENT, "null"));
  EXPECT_TRUE(refused(millrace_queue_new(0, nullptr), MILLRACE_INVALID_ARGUMENT, "null"));
  EXPECT_TRUE(
      refused(millrace_send_loan(nullptr, 0, 0, nullptr), MILLRACE_INVALID_ARGUMENT, "null"));
  EXPECT_EQ(Queue().run(), 0U);
}

TEST_F(Engines, EveryCallRefusesAClosedEngine) {
  start();
  ASSERT_TRUE(ok(engine.close()));
  for (const Result& result : every_call(engine, log)) {
    EXPECT_TRUE(refused(result, MILLRACE_CLOSED, "the engine is closed"));
  }
  EXPECT_TRUE(ok(engine.close()));
  engine = {};
  EXPECT_TRUE(refused(log.append({.value = "v"}), MILLRACE_CLOSED, "closed"));
  const Engine again = open_engine(directory.path());  // The old handle holds no lock.
}

TEST_F(Engines, AShardMayNotBlock) {
  start();
  std::promise<std::vector<Result>> results;
  ASSERT_TRUE(ok(engine.visit_shard(0, on_shard([&](const Result&) {
                                      results.set_value({log.append({.value = "v"}), log.read(),
                                                         engine.close(), Engine::open(),
                                                         millrace_engine_free(engine.get())});
                                    }))));
  for (const Result& result : results.get_future().get()) {
    EXPECT_TRUE(refused(result, MILLRACE_WOULD_BLOCK, "callback"));
  }
  EXPECT_TRUE(ok(log.append({.value = "v"})));
}

TEST_F(Engines, OptionsOfALaterReleaseAreRefused) {
  start();
  millrace_range range{};
  range.reserved[3] = 1;
  EXPECT_TRUE(refused(millrace_read(log.get(), &range, nullptr), MILLRACE_UNSUPPORTED, "reserved"));
}

// A program's copy of these is compiled into it.
TEST(Abi, StructsKeepTheirSizesAndLastFields) {
  EXPECT_EQ(sizeof(millrace_result), 648U);
  EXPECT_EQ(offsetof(millrace_result, shard), 80U);
  EXPECT_EQ(offsetof(millrace_result, message), 136U);
  EXPECT_EQ(sizeof(millrace_open_options), 128U);
  EXPECT_EQ(offsetof(millrace_open_options, log_context), 40U);
  EXPECT_EQ(sizeof(millrace_topic_options), 96U);
  EXPECT_EQ(offsetof(millrace_topic_options, setting_count), 16U);
  EXPECT_EQ(sizeof(millrace_append_options), 64U);
  EXPECT_EQ(offsetof(millrace_append_options, pipelined), 20U);
  EXPECT_EQ(sizeof(millrace_range), 128U);
  EXPECT_EQ(offsetof(millrace_range, for_sending), 52U);
  EXPECT_EQ(sizeof(millrace_record), 64U);
  EXPECT_EQ(sizeof(millrace_producer), 16U);
  EXPECT_EQ(sizeof(millrace_then), 32U);
}

std::string described(const Engine& engine) {
  std::string text;
  EXPECT_TRUE(ok(engine.list_topics([&](const millrace_topic_info& topic) {
    text += std::string(topic.name) + '/' + std::to_string(topic.partitions);
    for (const millrace_setting& setting : std::span(topic.settings, topic.setting_count)) {
      text += std::string(" ") + setting.name + '=' + setting.value;
    }
    text += ';';
  })));
  return text;
}

TEST_F(Topics, AreMadeAlteredAndDeletedForGood) {
  start({{"num.partitions", "3"}});
  EXPECT_EQ(engine.create_topic("a", {.settings = {{"retention.ms", " 5000 "}}}).effect,
            MILLRACE_WRITTEN);
  EXPECT_EQ(described(engine), "a/3 retention.ms=5000;t/4;");
  EXPECT_TRUE(ok(engine.alter_topic(
      "a", {.partitions = 5, .settings = {{"retention.ms", {}}, {"durability", "write"}}})));
  EXPECT_TRUE(ok(partition(4, "a").append({.value = "v"})));
  EXPECT_TRUE(ok(engine.create_topic("b")));
  EXPECT_TRUE(ok(engine.delete_topic("b")));
  start();
  EXPECT_EQ(described(engine), "a/5 durability=write;t/4;");
}

TEST_F(Topics, ARefusedChangeChangesNothing) {
  start({{"delete.topic.enable", "false"}});
  for (const std::string& name :
       {std::string("../up"), std::string(), std::string(250, 'x'), std::string("t\0u", 3)}) {
    EXPECT_TRUE(refused(engine.create_topic(name), MILLRACE_INVALID_ARGUMENT, "name"));
    EXPECT_TRUE(refused(engine.partition(name, 0), MILLRACE_INVALID_ARGUMENT, "name"));
  }
  EXPECT_TRUE(refused(engine.create_topic("t"), MILLRACE_ALREADY_EXISTS, "t"));
  EXPECT_TRUE(refused(engine.create_topic("u", {.partitions = -2}), MILLRACE_INVALID_ARGUMENT, ""));
  EXPECT_TRUE(refused(engine.create_topic("u", {.replicas = 2}), MILLRACE_INVALID_ARGUMENT, ""));
  EXPECT_TRUE(refused(engine.create_topic("__consumer_offsets"), MILLRACE_DENIED, "positions"));
  EXPECT_TRUE(
      refused(engine.alter_topic("t", {.partitions = 2, .settings = {{"retention.ms", "1"}}}),
              MILLRACE_INVALID_ARGUMENT, "partitions"));
  EXPECT_TRUE(refused(engine.alter_topic("t", {.settings = {{"\x1b[2J", "1"}}}),
                      MILLRACE_INVALID_ARGUMENT, "\\x1b[2J"));
  EXPECT_TRUE(refused(engine.alter_topic("t", {.settings = {{"retension.ms", {}}}}),
                      MILLRACE_INVALID_ARGUMENT, "retension.ms"));
  EXPECT_TRUE(refused(engine.alter_topic("u", {}), MILLRACE_NOT_FOUND, "no topic u"));
  EXPECT_TRUE(refused(engine.delete_topic("t"), MILLRACE_DENIED, "delete.topic.enable"));
  EXPECT_TRUE(refused(engine.partition("t", 4), MILLRACE_NOT_FOUND, "only 0 to 3"));
  EXPECT_TRUE(refused(engine.partition("t", -1), MILLRACE_NOT_FOUND, "only 0 to 3"));
  EXPECT_EQ(described(engine), "t/4;");
}

TEST_F(Topics, AHandleDoesNotPassToANamesake) {
  start();
  fill(1, 10);
  int32_t code = MILLRACE_OK;
  ASSERT_TRUE(ok(log.read({.from = 1, .wait = kForever},
                          queue.then([&code](const Result& read) { code = read.code; }))));
  ASSERT_TRUE(ok(engine.delete_topic("t")));
  ASSERT_TRUE(ok(engine.create_topic("t")));
  run_until([&] { return code != MILLRACE_OK; });
  EXPECT_EQ(code, MILLRACE_NOT_FOUND);
  EXPECT_TRUE(refused(log.append({.value = "v"}), MILLRACE_NOT_FOUND, "deleted"));
  EXPECT_EQ(partition(0).append({.value = "v"}).offset, 0);
}

TEST_F(Topics, AWatcherLearnsJustWhatHasChanged) {
  start();
  std::map<int32_t, int> by_shard;
  const Result all = engine.list_partitions("t", 0, [&](const millrace_partition_info& each) {
    EXPECT_EQ(each.leader, engine.node_id());
    EXPECT_THAT(std::vector(each.in_sync, each.in_sync + each.in_sync_count),
                ElementsAre(each.leader));
    EXPECT_EQ(partition(each.index).locate().shard, each.shard);
    ++by_shard[each.shard];
  });
  EXPECT_EQ(by_shard, (std::map<int32_t, int>{{0, 2}, {1, 2}}));
  EXPECT_EQ(engine.await_change(all.number, 5ms).number, all.number);

  int64_t version = 0;
  ASSERT_TRUE(ok(
      engine.await_change(all.number, kForever,
                          queue.then([&version](const Result& seen) { version = seen.number; }))));
  ASSERT_TRUE(ok(engine.alter_topic("t", {.partitions = 6})));
  run_until([&] { return version > all.number; });
  std::vector<int32_t> changed;
  EXPECT_TRUE(ok(engine.list_partitions("", all.number, [&](const millrace_partition_info& each) {
    changed.push_back(each.index);
  })));
  EXPECT_THAT(changed, ElementsAre(4, 5));
}

// The hashes are those of Apache Kafka's own test of murmur2.
TEST(Keys, GoWhereTheJavaClientPutsThem) {
  const std::map<std::string, int32_t> hashes{{"21", -973932308},
                                              {"foobar", -790332482},
                                              {"a-little-bit-long-string", -985981536},
                                              {"a-little-bit-longer-string", -1486304829},
                                              {"abc", 479470107}};
  for (const auto& [key, hash] : hashes) {
    EXPECT_EQ(partition_for(key, 1'000'003), (hash & INT32_MAX) % 1'000'003) << key;
  }
  EXPECT_EQ(partition_for({}, 4), -1);
  EXPECT_EQ(partition_for("k", 0), -1);
}

TEST_F(Positions, AreKeptForEachReaderAndPartitionUntilTheyAreRemoved) {
  start();
  EXPECT_EQ(log.load_position("ann").offset, MILLRACE_START);
  EXPECT_EQ(log.store_position("ann", 7).effect, MILLRACE_WRITTEN);
  EXPECT_TRUE(ok(log.store_position("bob", 8)));
  EXPECT_TRUE(ok(partition(1).store_position("ann", 9)));
  EXPECT_TRUE(ok(log.store_position("bob", MILLRACE_START)));
  EXPECT_TRUE(ok(log.store_position("nobody", MILLRACE_START)));
  start({{"shards", "1"}});
  EXPECT_EQ(log.load_position("ann").offset, 7);
  EXPECT_EQ(partition(1).load_position("ann").offset, 9);
  EXPECT_EQ(log.load_position("bob").offset, MILLRACE_START);
  EXPECT_EQ(described(engine), "t/4;");

  ASSERT_TRUE(ok(engine.delete_topic("t")));
  start();
  EXPECT_EQ(log.load_position("ann").offset, MILLRACE_START);
}

TEST_F(Positions, TheLastOfOneThreadsStoresStands) {
  start();
  int stored = 0;
  for (int64_t offset = 1; offset <= 200; ++offset) {
    ASSERT_TRUE(ok(log.store_position("r", offset, queue.then([&stored](const Result& result) {
      stored += ok(result) ? 1 : 0;
    }))));
  }
  run_until([&] { return stored == 200; });
  EXPECT_EQ(log.load_position("r").offset, 200);
}

TEST_F(Positions, BadOnesAreRefused) {
  start();
  for (const std::string& name : {std::string(), std::string(1025, 'r'), std::string("a\0b", 3)}) {
    EXPECT_TRUE(refused(log.store_position(name, 1), MILLRACE_INVALID_ARGUMENT, "reader's name"));
  }
  EXPECT_TRUE(refused(log.store_position("r", MILLRACE_END), MILLRACE_INVALID_ARGUMENT, "offset"));
  ASSERT_TRUE(ok(log.store_position("r", 1)));
  const Partition internal = partition(0, "__consumer_offsets");
  EXPECT_TRUE(refused(internal.append({.value = "v"}), MILLRACE_DENIED, "positions"));
  EXPECT_TRUE(refused(internal.trim(MILLRACE_END), MILLRACE_DENIED, "positions"));
}

bool is_readable(const Queue& queue, int wait_ms) {
  pollfd results{.fd = queue.descriptor(), .events = POLLIN};
  return poll(&results, 1, wait_ms) == 1;
}

TEST_F(Queues, TheDescriptorTellsWhenToRunAndTheCallbackRunsThere) {
  start();
  EXPECT_FALSE(is_readable(queue, 0));
  std::thread::id ran_on;
  ASSERT_TRUE(ok(log.append({.value = "v"}, {}, queue.then([&](const Result&) {
    ran_on = std::this_thread::get_id();
  }))));
  ASSERT_TRUE(is_readable(queue, 60'000));
  EXPECT_EQ(queue.run(), 1U);
  EXPECT_EQ(ran_on, std::this_thread::get_id());
  EXPECT_FALSE(is_readable(queue, 0));
  EXPECT_EQ(queue.run(2ms), 0U);
}

TEST_F(Queues, AFullOneRefusesUntilItIsRun) {
  start();
  queue = std::move(*Queue::make(3));
  size_t answered = 0;
  const auto count = [&answered](const Result&) { ++answered; };
  for (size_t round = 1; round <= 5; ++round) {
    EXPECT_TRUE(refused(log.append_all({}, {}, queue.then(count)), MILLRACE_INVALID_ARGUMENT, ""));
    for (int call = 0; call < 3; ++call) {
      ASSERT_TRUE(ok(log.append({.value = "v"}, {}, queue.then(count))));
    }
    EXPECT_TRUE(refused(log.append({.value = "v"}, {}, queue.then(count)), MILLRACE_OVERLOADED,
                        "the queue is full"));
    run_until([&] { return answered == 3 * round; });
  }
  EXPECT_EQ(log.measure().end, 15);
}

TEST_F(Queues, FreeingOneAbandonsItsCallbacksAndLoans) {
  start();
  fill(1, 10);
  const auto witness = std::make_shared<int>();
  for (const int64_t from : {0, 1}) {
    ASSERT_TRUE(ok(log.read({.from = from, .wait = kForever},
                            queue.then([witness](const Result&) { ADD_FAILURE(); }))));
  }
  ASSERT_TRUE(is_readable(queue, 60'000));
  queue = {};
  EXPECT_EQ(witness.use_count(), 2) << "one read still waits";
  ASSERT_TRUE(ok(engine.close()));
  EXPECT_EQ(witness.use_count(), 1);
}

TEST_F(Queues, OneThatCouldNotBeMadeTakesNoCalls) {
  start();
  auto failed = Queue::make(SIZE_MAX);
  const auto never = [](const Result&) { ADD_FAILURE(); };
  EXPECT_TRUE(refused(log.append({.value = "v"}, {}, failed->then(never)),
                      MILLRACE_INVALID_ARGUMENT, "null"));
  EXPECT_EQ(log.measure().end, 0);
}

}  // namespace
}  // namespace millrace
