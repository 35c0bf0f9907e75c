#include "tests/cluster/three_nodes.h"
#include "tests/cluster/trial.h"

namespace millrace::sim {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::EndsWith;
using testing::HasSubstr;

class Replicas : public ThreeNodes {
 protected:
  static constexpr std::string_view kFirstSegment = "/data/t-0/00000000000000000000.log";

  /// The first node takes what `write` gives it, passes nothing on, and loses its power.
  void depose_with_a_tail(const std::function<void()>& write) {
    cluster.isolate(kFirst);
    cluster.open(kFirst)->link.set_reachable(false);
    write();
    cluster.kill(kFirst, Crash::kPowerCut);
    cluster.heal();
    await_leader(kSecond);
  }

  void kill_all() {
    for (const NodeId node : cluster.ids()) {
      cluster.kill(node);
    }
  }

  void start_with_the_first_in_doubt() {
    start(kFirst);
    cluster.run_for(2s);
    EXPECT_EQ(state().leader, kNoNode);
    start(kSecond);
    start(kThird);
  }
};

TEST_F(Replicas, ANodeStopsThoughATruncationWaitsForRoom) {
  begin();
  fill(kFirst, 5);
  cluster.isolate(kFirst);
  cluster.open(kFirst)->link.set_reachable(false);
  fill(kFirst, 8, Acks::kLeader);
  cluster.open(kFirst)->files.set_capacity(0);
  await_leader(kSecond);
  fill(kSecond, 10);
  cluster.heal();
  cluster.run_for(2s);
  ASSERT_THAT(logged, testing::Not(HasSubstr("truncated from")));
  stop(kFirst);

  cluster.node(kFirst).disk.set_capacity(kGiB);
  start(kFirst);
  await_rest();
  expect_identical_replicas(15);
}

TEST_F(Replicas, ATruncationSurvivesACrashAtEachOfItsSteps) {
  begin();
  fill(kFirst, 5);
  depose_with_a_tail([&] { fill(kFirst, 8, Acks::kLeader); });
  fill(kSecond, 10);

  cluster.isolate(kFirst);
  start(kFirst);
  std::vector<Filesystem> crashes;
  Filesystem& files = cluster.open(kFirst)->files;
  files.before_each([&](const Operation&) {
    for (const Crash kind : {Crash::kProcessKilled, Crash::kPowerCut}) {
      crashes.push_back(files.crash_image(kind, crashes.size()));
    }
  });
  cluster.heal();
  await_rest();
  files.before_each({});
  ASSERT_THAT(logged, HasSubstr("truncated from offset 13 to 5"));

  for (Filesystem& crash : crashes) {
    stop(kFirst);
    cluster.run_for(1s);  // Only a replica that nobody counts on may go back in time.
    cluster.node(kFirst).disk = std::move(crash);
    start(kFirst);
    await_rest();
    stop(kFirst);
    const std::vector<std::string> batches = stored_batches(cluster.node(kFirst).disk, "t-0");
    ASSERT_EQ(batches.size(), 15);
    ASSERT_EQ(BatchHeader(as_bytes(batches[5])).leader_epoch(), LeaderEpoch{1});
  }
  start(kFirst);
  EXPECT_THAT(logged, testing::Not(HasSubstr("is offline")));
  expect_identical_replicas(15);
}

TEST_F(Replicas, ABatchThatWasNeverCommittedIsNotTakenForTheOriginalOfItsRetry) {
  begin();
  const std::string batch = make_batch(cluster.world.random(), {.producer = {7}});
  depose_with_a_tail([&] { ASSERT_THAT(append(kFirst, batch, Acks::kLeader), IsOk()); });

  // The others write a segment in each of two epochs, and delete the one that would show where the
  // first one's log went its own way.
  const std::string segment = make_batch(cluster.world.random(), {.value_bytes = 3000});
  ASSERT_THAT(append(kSecond, segment), IsOk());
  stop(kSecond);
  start(kSecond);
  await_leader(kThird);
  ASSERT_THAT(append(kThird, segment), IsOk());
  ASSERT_THAT(run(kThird, port(kThird).delete_records(topic(kThird)->partitions[0], Offset{1})),
              IsOk());
  await([&] { return log(kThird)->epochs().entries().size() == 1; });

  start(kFirst);
  await_rest();
  ASSERT_THAT(run(kFirst, port(kFirst).elect_leaders({id}, Election::kPreferred))[0], IsOk());
  await_leader(kFirst);
  EXPECT_EQ(append(kFirst, batch).value(), Offset{2});
}

TEST_F(Replicas, DamageThatTheScrubFindsIsSetAsideAndFetchedAgain) {
  ASSERT_THAT(cluster.node(kFirst).settings.set("scrub.interval.ms", "2000"), IsOk());
  begin();
  fill(kFirst, 10);
  cluster.run_for(1s);
  cluster.open(kFirst)->files.flip_bit(kFirstSegment, 500);
  referee.reset();  // It would see the moment between the scrub's finding and the withdrawal.
  await_leader(kSecond);
  expect_identical_replicas(10);
  EXPECT_THAT(cluster.node(kFirst).disk.list("/data"), Contains(EndsWith("-stray")));
}

/// The byte that is flipped: in a record, or in the offset of a batch, which has no checksum.
class DamagedLeader : public Replicas, public testing::WithParamInterface<uint64_t> {};

INSTANTIATE_TEST_SUITE_P(, DamagedLeader, testing::Values(500, 7));

TEST_P(DamagedLeader, IsReplacedAndItsFollowerIsNot) {
  begin();
  stop(kThird);
  fill(kFirst, 10);
  stop(kFirst);
  cluster.node(kFirst).disk.flip_bit(kFirstSegment, GetParam());
  start(kFirst);
  await_leader(kSecond);
  ASSERT_THAT(run(kFirst, port(kFirst).elect_leaders({id}, Election::kPreferred))[0], IsOk());
  referee.reset();
  start(kThird);
  expect_identical_replicas(10);
  EXPECT_THAT(cluster.node(kFirst).disk.list("/data"), Contains(EndsWith("-stray")));
  EXPECT_THAT(cluster.node(kThird).disk.list("/data"), testing::Not(Contains(EndsWith("-stray"))));
}

TEST_F(Replicas, AFollowerThatLagsIsServedFromFiles) {
  ASSERT_THAT(cluster.node(kFirst).settings.set("tail.cache.bytes", "0"), IsOk());
  begin({{"segment.bytes", "1048576"}});
  stop(kThird);
  fill(kFirst, 600);
  const SimRuntime& leader = cluster.open(kFirst)->runtime;
  const uint64_t before = leader.total(&Metrics::read_splice_bytes);
  start(kThird);
  await_rest();
  EXPECT_GT(leader.total(&Metrics::read_splice_bytes) - before, 400'000);
}

TEST_F(Replicas, ASilentFollowerHoldsUpAcknowledgementsAndNotMemory) {
  ASSERT_THAT(cluster.node(kFirst).settings.set("replica.lag.time.max.ms", "60000"), IsOk());
  cluster.shard_count_max = 1;
  begin({{"segment.bytes", "67108864"}});
  cluster.isolate(kThird);
  const Front front = cluster.open(kFirst)->front();
  const std::string batch = make_batch(cluster.world.random(), {.value_bytes = 100'000});
  const size_t budget = front.shard.buffers.budget();
  std::vector<std::unique_ptr<Appends>> waiting;
  while (waiting.size() * batch.size() < 2 * budget) {
    waiting.push_back(run(kFirst, front.submit({{topic(kFirst), 0, batch}})));
    run(kFirst, waiting.back()->payload_dropped());
  }
  EXPECT_EQ(log(kFirst)->end(), Offset{std::ssize(waiting)});
  EXPECT_EQ(log(kFirst)->high_watermark(), Offset{0});
  EXPECT_LT(front.shard.buffers.used(), budget + (budget / 2));

  cluster.heal();
  for (std::unique_ptr<Appends>& appends : waiting) {
    EXPECT_THAT(run(kFirst, Front::finish(std::move(appends)))[0], IsOk());
  }
  expect_identical_replicas(waiting.size());
}

TEST_F(Replicas, APartitionThatIsCatchingUpDoesNotHoldUpAnother) {
  ASSERT_THAT(cluster.node(kFirst).settings.set("replica.lag.time.max.ms", "60000"), IsOk());
  cluster.shard_count_max = 1;  // So that the two share a channel.
  begin({{"segment.bytes", "67108864"}});
  const TopicSpec spec{.name = "backlog", .assignment = {{kFirst}}};
  const TopicPointer backlog = run(kFirst, port(kFirst).create_topic(spec, false)).value();
  const std::string batch = make_batch(cluster.world.random(), {.value_bytes = 900'000});
  for (int count = 0; count < 30; ++count) {
    ASSERT_THAT(run(kFirst, cluster.open(kFirst)->front().append({{backlog, 0, batch}}))[0],
                IsOk());
  }
  const PartitionId moved{backlog->id, {0}};
  ASSERT_THAT(run(kFirst, port(kFirst).reassign({{moved, NodeList{kFirst, kSecond}}}))[0], IsOk());
  const auto copied = [&] {
    const Log* const log = cluster.open(kSecond)->log_of(moved);
    return log == nullptr ? 0 : log->end().value;
  };
  await([&] { return copied() > 0; });
  ASSERT_THAT(append(kFirst, batch), IsOk());
  EXPECT_LT(copied(), 20);
}

TEST_F(Replicas, ADirectoryFromBeforeTheNodesLastStartIsNotCountedOn) {
  begin();
  stop(kFirst);
  Filesystem backup = cluster.node(kFirst).disk.crash_image(Crash::kProcessKilled, 0);
  start(kFirst);
  await_rest();
  fill(kSecond, 3);
  kill_all();
  cluster.node(kFirst).disk = std::move(backup);
  start_with_the_first_in_doubt();
  expect_identical_replicas(3);
}

TEST_F(Replicas, ALogWhoseJournalHasLostItsCheckpointIsNotCountedOn) {
  begin();
  fill(kFirst, 3);
  kill_all();
  Filesystem& disk = cluster.node(kFirst).disk;
  for (const std::string& name : disk.list("/data")) {
    if (name.ends_with(".checkpoint")) {
      disk.remove("/data/" + name);
    }
  }
  start_with_the_first_in_doubt();
  expect_identical_replicas(3);
}

TEST_F(Replicas, AFollowerWhoseDiskIsFullMakesRoomOnceRecordsAreDeleted) {
  begin({{"segment.bytes", "1048576"}});
  Filesystem& files = cluster.open(kThird)->files;
  files.set_capacity(100 * kMiB);
  const std::string batch = make_batch(cluster.world.random(), {.value_bytes = 900'000});
  while (!log(kThird)->refusal() || contains(state().in_sync, kThird)) {
    ASSERT_THAT(append(kFirst, batch), IsOk());
  }
  const Offset before = log(kThird)->end() + -1;
  ASSERT_THAT(run(kFirst, port(kFirst).delete_records(topic(kFirst)->partitions[0], before)),
              IsOk());
  await_rest();
  EXPECT_EQ(log(kThird)->start(), before);
}

TEST_F(Replicas, ATopicCanBeDeletedFromADiskThatIsFull) {
  begin();
  const TopicSpec spec{.name = "other", .assignment = {{kFirst}}};
  const TopicPointer other = run(kFirst, port(kFirst).create_topic(spec, false)).value();
  fill(kFirst, 300);
  ASSERT_THAT(run(kFirst, cluster.open(kFirst)->front().append(
                              {{other, 0, make_batch(cluster.world.random(), {})}}))[0],
              IsOk());
  Filesystem& files = cluster.open(kFirst)->files;
  files.fail_when(
      [](const Operation& operation) {
        return operation.kind == Operation::Kind::kAllocate &&
               operation.path.starts_with("/data/other-0");
      },
      ErrorCode::kNoSpace);
  ASSERT_THAT(run(kSecond, port(kSecond).delete_topic(id.topic)), IsOk());
  await([&] { return !files.exists("/data/t-0"); });
}

TEST_F(Replicas, ALostDriveIsWaitedForUntilItIsNoLongerListed) {
  Settings& settings = cluster.node(kFirst).settings;
  ASSERT_THAT(settings.set("log.dirs", "/lost"), IsOk());
  begin();
  fill(kFirst, 5);
  stop(kFirst);
  ASSERT_THAT(settings.set("log.dirs", "/lost,/data"), IsOk());
  start(kFirst);
  stop(kFirst);

  referee.reset();
  cluster.node(kFirst).disk.remove("/lost");
  start(kFirst);
  await([&] { return contains(state().offline, kFirst); });
  cluster.run_for(5s);
  EXPECT_FALSE(cluster.open(kFirst)->files.exists("/data/t-0"));
  stop(kFirst);
  ASSERT_THAT(settings.set("log.dirs", "/data"), IsOk());
  start(kFirst);
  expect_identical_replicas(5);
}

TEST_F(Replicas, OnlyAnUncleanElectionGivesUpRecordsAndItSaysSo) {
  begin();
  referee.reset();
  fill(kFirst, 2);
  stop(kThird);
  fill(kFirst, 3);
  stop(kSecond);
  stop(kFirst);
  start(kThird);
  cluster.run_for(5s);
  ASSERT_EQ(state().leader, kNoNode);

  const OverridesChange allow{.apply = [](TopicOverrides& overrides) {
    overrides["unclean.leader.election.enable"] = "true";
    return Result<void>{};
  }};
  ASSERT_THAT(run(kThird, port(kThird).alter_topic(id.topic, allow, false)), IsOk());
  await([&] { return state().leader == kThird; });
  start(kFirst);
  start(kSecond);
  await_leader(kThird);
  fill(kThird, 1);
  expect_identical_replicas(3);
  EXPECT_THAT(logged, HasSubstr("an unclean election"));
}

TEST_F(Replicas, ANodeThatHasStoodAloneBringsItsRecordsToNewReplicas) {
  Settings& settings = cluster.node(kFirst).settings;
  const Settings clustered = settings;
  ASSERT_THAT(settings.set("zookeeper.connect", ""), IsOk());
  start(kFirst);
  id = {run(kFirst, port(kFirst).create_topic({.name = "t"}, false)).value()->id, {0}};
  fill(kFirst, 5);
  stop(kFirst);

  settings = clustered;
  for (const NodeId node : cluster.ids()) {
    start(node);
  }
  await_leader(kFirst);
  ASSERT_THAT(run(kSecond, port(kSecond).reassign({{id, cluster.ids()}}))[0], IsOk());
  await_rest();
  await_leader(kFirst);
  fill(kFirst, 1);
  expect_identical_replicas(6);
}

TEST(Trial, OneSeedAlwaysTakesOneCourse) {
  const auto course = [](uint64_t seed) {
    std::string lines;
    run_trial(seed, [&](const std::string& line) { lines += line; });
    return lines;
  };
  const std::string first = course(1);
  EXPECT_TRUE(course(1) == first);
  EXPECT_FALSE(course(2) == first);
}

}  // namespace
}  // namespace millrace::sim
