#include <set>

#include "core/record/batch_builder.h"
#include "tests/engine/engine_fixture.h"

namespace millrace {
namespace {

using namespace std::string_view_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::string_view kKafkaCluster = "MkU3OEVBNTcwNTJENDM2Qk";  // No Uuid has this text.
constexpr std::string_view kKafkaTopicId = "3KkYbGzxQm2nRvT0aHdLpA";
constexpr uint8_t kTransactionalBit = 0x10;
constexpr uint8_t kControlBit = 0x20;

std::string with_attributes(std::string batch, uint8_t bits) {
  const MutableBytes bytes = std::as_writable_bytes(std::span(batch));
  bytes[batch_field::kAttributes + 1] |= std::byte{bits};
  store_big_endian(bytes.data() + batch_field::kCrc, batch_crc(bytes));
  return batch;
}

std::string transaction_marker(ProducerId producer, bool commits) {
  BatchBuilder builder;
  builder.add({.key = commits ? "\0\0\0\1"sv : "\0\0\0\0"sv,
               .value = "\0\0\0\0\0\0"sv,
               .timestamp = {1000}});
  builder.set_producer(producer, 0, -1);
  return with_attributes(std::string(as_text(builder.finish(Codec::kNone))),
                         kTransactionalBit | kControlBit);
}

/// What broker 7 left in /a and /b: topic "t" with ids, and topic "old" from before they existed.
class KafkaData : public testing::Test {
 protected:
  KafkaData() {
    node.files.put("/a/meta.properties",
                   fmt::format("#Mon Jan 01\ncluster.id={}\ndirectory.id=bW9vbmxpZ2h0LXNvbmF0YQ\n"
                               "node.id=7\nversion=1\n",
                               kKafkaCluster));
    node.files.put("/b/meta.properties", "version=0\r\nbroker.id=7");
    for (const std::string root : {"/a", "/b"}) {
      node.files.put(root + "/.kafka_cleanshutdown", R"({"version":0,"brokerEpoch":9})");
      node.files.put(root + "/recovery-point-offset-checkpoint", "0\n0\n");
      node.files.put(root + "/log-start-offset-checkpoint", "0\n0\n");
    }
    node.files.put("/a/bootstrap.checkpoint", "not ours");
    for (const char* const other :
         {"__cluster_metadata-0", "gone-0.00ff-delete", "t-0.00ff-future", "t-9.00ff-stray"}) {
      node.files.put(fmt::format("/a/{}/00000000000000000000.log", other), "not batches");
    }
    for (const std::string folder : {"/a/t-0", "/b/t-1"}) {
      node.files.put(folder + "/partition.metadata",
                     fmt::format("version: 0\ntopic_id: {}", kKafkaTopicId));
      node.files.put(folder + "/00000000000000000000.txnindex", "");
      write(folder, batch({.records = 3, .codec = Codec::kGzip}), LeaderEpoch{2});
    }
    write("/b/t-1", batch({.records = 2, .producer = {4000}}), LeaderEpoch{5});
    write("/b/old-0", batch());
  }

  std::string batch(const BatchShape& shape = {}) { return make_batch(random, shape); }
  std::string transactional(int64_t producer) {
    return with_attributes(batch({.producer = {producer}}), kTransactionalBit);
  }
  static std::string segment_in(const std::string& folder) {
    return folder + "/00000000000000000000.log";
  }

  /// Adds a batch to a partition, as Kafka would have.
  void write(const std::string& folder, std::string bytes, LeaderEpoch epoch = {2}) {
    stamp_batch(std::as_writable_bytes(std::span(bytes)), ends[folder], epoch);
    ends[folder] = BatchHeader(as_bytes(bytes)).last_offset() + 1;
    node.files.put(segment_in(folder), logs[folder] += bytes);
  }

  void expect_served(TestNode& server) {
    ASSERT_EQ(server.front().port.catalog().topics.size(), 2);
    EXPECT_THAT(server.read_log(server.topic("t"), 0), IsOkAnd(logs["/a/t-0"]));
    EXPECT_THAT(server.read_log(server.topic("t"), 1), IsOkAnd(logs["/b/t-1"]));
    EXPECT_THAT(server.read_log(server.topic("old"), 0), IsOkAnd(logs["/b/old-0"]));
  }

  /// Yields the message, once it has seen that the start did not so much as try to change a file.
  std::string refusal(ErrorCode code = ErrorCode::kUnsupported) {
    const auto names = [&] { return std::pair(node.files.list("/a"), node.files.list("/b")); };
    const auto before = names();
    node.files.before_each([](const sim::Operation& operation) {
      using enum sim::Operation::Kind;
      EXPECT_THAT(operation.kind, testing::AnyOf(kList, kOpen, kSize, kRead)) << operation.path;
    });
    const Result<void> started = node.start();
    node.files.before_each({});
    EXPECT_THAT(started, FailsWith(code));
    EXPECT_EQ(names(), before);
    return started ? "" : started.error().message;
  }

  sim::SeededRandom random{1};
  const std::vector<SettingValue> settings{{"log.dirs", "/a,/b"}};
  TestNode node{1, settings};
  std::map<std::string, std::string> logs;
  std::map<std::string, Offset> ends;
};

TEST_F(KafkaData, AChangedEpochIsFoundEvenIfItIsInOrder) {
  ASSERT_THAT(node.start(), IsOk());
  ASSERT_THAT(node.stop(), IsOk());
  std::string changed = logs["/b/t-1"];
  changed[batch_field::kLeaderEpoch + 3] ^= 1;  // From 2 to 3, before a batch of epoch 5.
  node.files.put(segment_in("/b/t-1"), changed);

  ASSERT_THAT(node.start(), IsOk());
  node.world.run_for(std::chrono::seconds(40));
  EXPECT_THAT(node.runtime().complaints(), testing::Contains(HasSubstr("leader epoch")));
}

TEST_F(KafkaData, OpensInPlaceWithItsIdsAndGoesOnFromThere) {
  for (int life = 0; life < 2; ++life) {
    ASSERT_THAT(node.start(), IsOk());
    const Catalog& catalog = node.front(1).port.catalog();
    EXPECT_EQ(catalog.node_id, NodeId{7});
    EXPECT_EQ(catalog.cluster_id.text(), kKafkaCluster);
    EXPECT_EQ(node.topic("t")->id.text(), kKafkaTopicId);
    EXPECT_EQ(node.topic("t")->replication[0].epoch, LeaderEpoch{5});
    EXPECT_EQ(node.topic("t")->settings.number(Setting::kNodeId), 7);
    EXPECT_GT(node.run(0, node.front().port.new_producer_id()).value(), ProducerId{1'000'000});
    expect_served(node);

    std::string next = batch();
    EXPECT_THAT(node.append({node.topic("t"), 0, next}), IsOkAnd(Offset{3 + life}));
    stamp_batch(std::as_writable_bytes(std::span(next)), Offset{3 + life}, LeaderEpoch{5});
    logs["/a/t-0"] += next;
    node.crash(sim::Crash::kPowerCut);
  }
  EXPECT_EQ(node.files.read(segment_in("/a/__cluster_metadata-0")), "not batches");
  EXPECT_THAT(node.files.read("/b/meta.properties"),
              testing::StartsWith("version=0\r\nbroker.id=7\ncluster.id="));
}

TEST_F(KafkaData, ATopicKeepsEveryRecordAndIsNamedAtEachStartUntilItIsAltered) {
  const auto start_and_expect = [&](const auto& complaints) {
    ASSERT_THAT(node.start(), IsOk());
    EXPECT_THAT(node.runtime().complaints(), complaints);
  };
  start_and_expect(ElementsAre(AllOf(HasSubstr(": old, t;"), HasSubstr("kafka-configs --alter"))));
  EXPECT_EQ(node.topic("t")->overrides,
            (TopicOverrides{
                {"cleanup.policy", "delete"}, {"retention.bytes", "-1"}, {"retention.ms", "-1"}}));
  ASSERT_THAT(node.alter_topic(node.topic("t")->id, {{"retention.ms", "-1"}}), IsOk());
  ASSERT_THAT(node.stop(), IsOk());
  start_and_expect(ElementsAre(HasSubstr(": old;")));
  ASSERT_THAT(node.delete_topic(node.topic("old")->id), IsOk());
  ASSERT_THAT(node.stop(), IsOk());
  start_and_expect(IsEmpty());
}

TEST_F(KafkaData, OnlyAChangeThatNamesWhatToKeepEndsATopicsProtection) {
  ASSERT_THAT(node.settings.set("log.retention.ms", "1000"), IsOk());
  const auto replace_all = [&](std::string_view topic, const TopicOverrides& values) {
    OverridesChange change{.names = {values.begin()->first}};
    change.apply = [&](TopicOverrides& overrides) {
      overrides = values;
      return Result<void>{};
    };
    return node.run(0, node.front().port.alter_topic(node.topic(topic)->id, change, false));
  };
  ASSERT_THAT(node.start(), IsOk());
  ASSERT_THAT(replace_all("t", {{"max.message.bytes", "5000"}}), IsOk());
  ASSERT_THAT(node.alter_topic(node.topic("old")->id, {{"segment.ms", "5000"}}), IsOk());
  ASSERT_THAT(node.stop(), IsOk());
  ASSERT_THAT(node.start(), IsOk());
  EXPECT_THAT(node.runtime().complaints(), ElementsAre(HasSubstr(": old, t;")));
  EXPECT_EQ(node.topic("t")->settings.number(Setting::kMessageMaxBytes), 5000);
  EXPECT_EQ(node.topic("t")->settings.number(Setting::kRetentionMs), -1);

  ASSERT_THAT(replace_all("t", {{"cleanup.policy", "compact"}}), IsOk());
  ASSERT_THAT(node.alter_topic(node.topic("old")->id, {{"retention.ms", "7"}}), IsOk());
  ASSERT_THAT(node.stop(), IsOk());
  ASSERT_THAT(node.start(), IsOk());
  EXPECT_THAT(node.runtime().complaints(), IsEmpty());
  EXPECT_EQ(node.topic("t")->overrides, (TopicOverrides{{"cleanup.policy", "compact"}}));
  EXPECT_TRUE(node.topic("old")->settings.deletes());
  EXPECT_EQ(node.topic("old")->settings.number(Setting::kRetentionMs), 7);
}

TEST_F(KafkaData, AfterAReturnToAKafkaThatCrashedItIsRefused) {
  ASSERT_THAT(node.start(), IsOk());
  ASSERT_THAT(node.stop(), IsOk());
  node.files.put("/b/recovery-point-offset-checkpoint", "");
  write("/b/t-1", batch(), LeaderEpoch{5});
  EXPECT_THAT(refusal(), AllOf(HasSubstr("/b: Kafka has used"), HasSubstr("stop Kafka cleanly")));
}

TEST_F(KafkaData, AfterAReturnToKafkaItIsRefusedUntilItCanBeTakenOverAfresh) {
  ASSERT_THAT(node.start(), IsOk());
  const std::string ours = batch();
  ASSERT_THAT(node.append({node.topic("t"), 0, ours}), IsOk());
  ASSERT_THAT(node.stop(), IsOk());
  write("/a/t-0", ours, LeaderEpoch{5});
  write("/a/t-0", batch(), LeaderEpoch{7});
  node.files.put("/a/.kafka_cleanshutdown", "");
  node.files.put("/b/.kafka_cleanshutdown", "");

  for (const std::string root : {"/a", "/b"}) {
    EXPECT_THAT(refusal(), AllOf(HasSubstr(root + ": Kafka has used"), HasSubstr("millrace.*")));
    for (const std::string& name : node.files.list(root)) {
      if (name.starts_with("millrace.")) {
        node.files.remove(fmt::format("{}/{}", root, name));
      }
    }
  }
  ASSERT_THAT(node.start(), IsOk());
  expect_served(node);
}

TEST_F(KafkaData, ABadChecksumOrEpochInALastSegmentIsRefusedAndNotCut) {
  write("/a/t-0", batch());
  node.files.flip_bit(segment_in("/a/t-0"), 100);
  write("/b/t-1", batch(), LeaderEpoch{4});
  EXPECT_THAT(refusal(), HasSubstr("broken batch in t-0, t-1:"));
}

TEST_F(KafkaData, TheEpochGoesOnFromTheLastThatKafkaLedThoughNothingWasWrittenInIt) {
  node.files.put("/a/t-0/leader-epoch-checkpoint", "0\r\n2\r\n2 0\r\n40 3\r\n");
  node.files.put("/b/old-0/leader-epoch-checkpoint", "");
  ASSERT_THAT(node.start(), IsOk());
  EXPECT_EQ(node.topic("t")->replication[0].epoch, LeaderEpoch{41});
  EXPECT_EQ(node.topic("old")->replication[0].epoch, LeaderEpoch{2});
}

TEST_F(KafkaData, AnOlderEpochEndsWhereALaterOneBegins) {
  for (const int32_t epoch : {5, 5, 6, 9, 9, 9}) {  // Offsets 5 to 10.
    write("/b/t-1", batch(), LeaderEpoch{epoch});
  }
  ASSERT_THAT(node.start(), IsOk());
  const auto end_of = [&](int32_t partition, int32_t epoch) {
    const PartitionRef ref = node.topic("t")->partitions[partition];
    const EpochEnd end = node.run(0, node.front().port.find_epoch_end(ref, {epoch})).value();
    return fmt::format("{} at {}", end.epoch.value, end.offset.value);
  };
  EXPECT_EQ(end_of(1, -1), "-1 at -1");
  EXPECT_EQ(end_of(1, 1), "1 at 0");
  EXPECT_EQ(end_of(1, 2), "2 at 3");
  EXPECT_EQ(end_of(1, 4), "2 at 3");
  EXPECT_EQ(end_of(1, 5), "5 at 7");
  EXPECT_EQ(end_of(1, 8), "6 at 8");
  EXPECT_EQ(end_of(1, 9), "9 at 11");
  EXPECT_EQ(end_of(1, 10), "-1 at -1");
  EXPECT_EQ(end_of(0, 8), "2 at 3");
}

TEST_F(KafkaData, ABlankDirectoryBesideItIsTakenForADriveThatIsNotMounted) {
  ASSERT_THAT(node.settings.set("log.dirs", "/a,/b,/c"), IsOk());
  EXPECT_THAT(refusal(), HasSubstr("Nothing of Kafka's in /c:"));
  EXPECT_FALSE(node.files.exists("/c"));
}

TEST(FirstStart, ADirectoryThatCannotBeListedIsNotTakenForBlank) {
  TestNode node(1, {{"log.dirs", "/a,/b"}});
  node.files.fail_when([](const sim::Operation& operation) { return operation.path == "/b"; });
  EXPECT_THAT(node.start(), FailsWith(ErrorCode::kIo, "/b"));
  EXPECT_FALSE(node.files.exists("/a"));
}

TEST(FirstStart, OnlyASegmentMakesAFolderKafkas) {
  TestNode node(1, {});
  node.files.put("/data/backup-2024/notes.txt", "mine");
  node.files.put("/data/backup-2024/00000000000000000000.log", "");
  EXPECT_THAT(node.start(), FailsWith(ErrorCode::kUnsupported, "Kafka's data"));
  node.files.remove("/data/backup-2024/00000000000000000000.log");
  ASSERT_THAT(node.start(), IsOk());
  EXPECT_THAT(node.front().port.catalog().topics, IsEmpty());
  EXPECT_THAT(node.files.list("/data/backup-2024"), ElementsAre("notes.txt"));
}

TEST_F(KafkaData, CommittedTransactionsAndReservedSpaceAreNoObstacle) {
  write("/a/t-0", transactional(1));
  write("/a/t-0", transaction_marker({2}, false));  // Of a transaction without records here.
  write("/a/t-0", transaction_marker({1}, true));
  node.files.resize(segment_in("/a/t-0"), 8192);
  ASSERT_THAT(node.start(), IsOk());
  expect_served(node);
}

TEST_F(KafkaData, ALogThatKafkaHasCompactedAndCutKeepsItsGapsAndItsStart) {
  ends["/a/cut-0"] = Offset{100};
  write("/a/cut-0", batch({.records = 5}));
  const size_t first_bytes = logs["/a/cut-0"].size();
  ends["/a/cut-0"] = Offset{200};
  write("/a/cut-0", batch());
  node.move(segment_in("/a/cut-0"), "/a/cut-0/00000000000000000090.log");
  node.files.put("/a/log-start-offset-checkpoint", "0\r\n2\r\ncut 0 102\r\ngone 0 7\r\n");
  for (int life = 0; life < 2; ++life) {
    ASSERT_THAT(node.start(), IsOk());
    const TopicPointer cut = node.topic("cut");
    EXPECT_THAT(node.read({cut, 0, Offset{101}}).error, FailsWith(ErrorCode::kOffsetOutOfRange));
    EXPECT_EQ(node.read({cut, 0, Offset{102}}).bytes, logs["/a/cut-0"]);
    EXPECT_EQ(node.read({cut, 0, Offset{150}}).bytes, logs["/a/cut-0"].substr(first_bytes));
    node.crash(sim::Crash::kPowerCut);
  }
}

TEST_F(KafkaData, TheCheckFindsEveryHeaderAmongBatchesOfAnySize) {
  for (int count = 0; count < 300; ++count) {
    write("/a/t-0", batch({.value_bytes = random.below(count % 50 < 2 ? 200'000 : 2000)}));
  }
  write("/a/t-0", batch(), LeaderEpoch{11});
  ASSERT_THAT(node.start(), IsOk());
  EXPECT_EQ(node.topic("t")->replication[0].epoch, LeaderEpoch{11});
}

TEST_F(KafkaData, OnlyAnExplicitlyDifferentNodeIdIsRefused) {
  ASSERT_THAT(node.settings.set("node.id", "1"), IsOk());
  EXPECT_THAT(refusal(ErrorCode::kInvalidSetting), HasSubstr("--node-id 7"));
  ASSERT_THAT(node.settings.set("node.id", "7"), IsOk());
  EXPECT_THAT(node.start(), IsOk());
}

TEST_F(KafkaData, OneRefusalNamesEveryCauseAndPartition) {
  node.files.remove("/b/.kafka_cleanshutdown");
  node.files.put("/a/indexed-0/00000000000000000000.txnindex", std::string(34, '\1'));
  write("/a/marked-0", transactional(1));
  write("/a/marked-0", transaction_marker({1}, false));
  write("/a/open-0", transactional(1));
  write("/a/open-0", transactional(2));
  write("/a/open-0", transaction_marker({1}, true));
  std::string message_v1(34, '\0');
  message_v1[batch_field::kLength + 3] = 22;
  message_v1[batch_field::kMagic] = 1;
  node.files.put(segment_in("/a/ancient-0"), message_v1);
  write("/a/codec-0", with_attributes(batch(), 5));
  node.files.put(segment_in("/a/torn-0"), batch().substr(0, 100));
  node.files.put("/a/swapped-0/00000000000000000000.log.swap", "");
  write("/a/gap-0", batch());
  write("/a/gap-2", batch());
  write("/a/old-0", batch());
  write("/a/padded-01", batch());
  node.files.put("/a/twin-0/partition.metadata", node.files.read("/a/t-0/partition.metadata"));
  node.files.put("/a/log-start-offset-checkpoint", "0\n2\nt 0 1\n");

  const std::string message = refusal();
  for (const char* const part :
       {"no clean stop, in /b:", "committed, in indexed-0, marked-0:",
        "Open transactions in open-0:", "magic 0 or 1 in ancient-0:", "codec in codec-0:",
        "broken batch in torn-0:", ".swap files in swapped-0:", "in gap (first gap-1):",
        "Two folders for old-0:", "name of /a/padded-01:", "partition.metadata of t, twin:",
        "text in /a/log-start-offset-checkpoint:"}) {
    EXPECT_THAT(message, HasSubstr(part));
  }
}

TEST_F(KafkaData, ARefusalStaysShortHoweverManyPartitionsItConcerns) {
  for (int partition = 0; partition < 200; ++partition) {
    write(fmt::format("/a/many-{}", partition), transactional(1));
  }
  EXPECT_THAT(refusal(), AllOf(HasSubstr("and 190 more"), testing::SizeIs(testing::Lt(500))));
}

TEST_F(KafkaData, ADirectoryThatCannotBeCheckedStopsTheAdoption) {
  node.files.fail_when([](const sim::Operation& operation) { return operation.path == "/b"; });
  EXPECT_THAT(refusal(ErrorCode::kIo), HasSubstr("/b"));
}

TEST_F(KafkaData, KafkaCannotTakeThePartitionsForCleanOnceOneHasBeenWrittenTo) {
  int writes = 0;
  node.files.before_each([&](const sim::Operation& operation) {
    if (operation.kind == sim::Operation::Kind::kWrite &&
        operation.path.find("-0/") != std::string_view::npos) {
      const sim::Filesystem image = node.files.crash_image(sim::Crash::kPowerCut, ++writes);
      EXPECT_FALSE(image.exists("/a/.kafka_cleanshutdown"));
      EXPECT_FALSE(image.exists("/b/.kafka_cleanshutdown"));
    }
  });
  ASSERT_THAT(node.start(), IsOk());
  node.files.before_each({});
  EXPECT_GT(writes, 0);
}

TEST_F(KafkaData, AdoptionIsFinishedAfterACrashAtAnyStep) {
  node.files.put("/a/log-start-offset-checkpoint", "0\n1\nt 0 1\n");
  std::vector<sim::Filesystem> images;
  node.files.before_each([&](const sim::Operation& operation) {
    using enum sim::Operation::Kind;
    if (!std::set{kList, kSize, kRead}.contains(operation.kind)) {
      images.push_back(node.files.crash_image(sim::Crash::kPowerCut, operation.number));
      images.push_back(node.files.crash_image(sim::Crash::kProcessKilled, operation.number));
    }
  });
  ASSERT_THAT(node.start({.shard_count = 1}), IsOk());
  node.files.before_each({});

  for (size_t number = 0; number < images.size(); ++number) {
    SCOPED_TRACE(number);
    TestNode heir(number + 2, settings, std::move(images[number]));
    ASSERT_THAT(heir.start({.shard_count = 1}), IsOk());
    EXPECT_THAT(heir.read({heir.topic("t"), 0}).error, FailsWith(ErrorCode::kOffsetOutOfRange));
    EXPECT_EQ(heir.read({heir.topic("t"), 0, Offset{1}}).bytes, logs["/a/t-0"]);
    EXPECT_THAT(heir.read_log(heir.topic("old"), 0), IsOkAnd(logs["/b/old-0"]));
    EXPECT_THAT(heir.runtime().complaints(), ElementsAre(HasSubstr(": old, t;")));
    EXPECT_THAT(heir.files.read("/b/old-0/partition.metadata"),
                HasSubstr(heir.topic("old")->id.text()));
    EXPECT_FALSE(heir.files.exists("/b/.kafka_cleanshutdown"));
  }
}

}  // namespace
}  // namespace millrace
