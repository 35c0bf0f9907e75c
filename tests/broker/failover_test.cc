// What clients are told of a cluster's nodes, leaders and replicas.

#include <set>

#include "tests/broker/cluster_fixture.h"

namespace millrace {
namespace {

using namespace protocol;
using namespace std::chrono_literals;
using enum KafkaError;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

class Failover : public ClusterTest {
 protected:
  /// Opens a session at node 1 for partition 0, and has its read parked.
  void open_session(int32_t leader_epoch) {
    FetchRequest request = fetch_request(0, 0);
    request.session_epoch = 0;
    request.topics[0].partitions[0].leader_epoch = leader_epoch;
    watcher.emplace(connect(1));
    const FetchResponse opened = watcher->ask(request);
    ASSERT_EQ(only_partition(opened).error, kNone);
    next = {.min_bytes = 1, .session_id = opened.session_id, .session_epoch = 1};
  }
  FetchResponse go_on(int32_t max_wait_ms = 0) {
    next.max_wait_ms = max_wait_ms;
    watcher->send(next);
    ++next.session_epoch;
    return watcher->receive<FetchRequest>();
  }

  /// From the other nodes, but not from the store or from clients.
  void cut_off(int32_t id) {
    for (int32_t other = 1; other <= kNodes; ++other) {
      if (other != id) {
        node(id).runtime.cut_to(node(other).runtime);
        node(other).runtime.cut_to(node(id).runtime);
      }
    }
  }

  /// Of node 1, as the leader of partition 0.
  int32_t await_successor() {
    await([&] { return describe(2).leader_id > 1; });
    settle();
    return describe(2).leader_id;
  }

  ListOffsetsResponse::Topic::Partition end_offset(int32_t through) {
    return only_partition(client(through).ask(offsets_request(0, -1)));
  }

  std::optional<Client> watcher;
  FetchRequest next;
};

TEST_F(Failover, EveryNodeDescribesTheWholeCluster) {
  const int32_t controller = client(1).ask(MetadataRequest{}).controller_id;
  for (int32_t id = 1; id <= kNodes; ++id) {
    const MetadataResponse metadata = client(id).ask(MetadataRequest{});
    const DescribeClusterResponse cluster = client(id).ask(DescribeClusterRequest{});
    ASSERT_EQ(metadata.brokers.size(), kNodes);
    ASSERT_EQ(cluster.brokers.size(), kNodes);
    EXPECT_THAT(metadata.brokers[1], testing::FieldsAre(2, "127.0.0.1", 9092, "rack-2"));
    EXPECT_THAT(cluster.brokers[2], testing::FieldsAre(3, "127.0.0.1", 9093, "rack-3"));
    EXPECT_EQ(metadata.controller_id, controller);
    EXPECT_EQ(cluster.controller_id, controller);
    EXPECT_EQ(describe(id).leader_id, 1);
    EXPECT_THAT(ids(describe(id).replicas), ElementsAre(1, 2, 3));
    EXPECT_THAT(ids(describe(id).in_sync_replicas), UnorderedElementsAre(1, 2, 3));
  }
}

TEST_F(Failover, AWildcardAddressStopsTheStart) {
  stop(3);
  const Result<void> started = start(3, {{"listeners", "PLAINTEXT://0.0.0.0:9093"}});
  ASSERT_FALSE(started);
  EXPECT_THAT(started.error().message, HasSubstr("advertised.listeners"));
}

TEST_F(Failover, OnlyTheLeaderServesAPartitionAndOnlyInItsEpoch) {
  const int32_t before = describe(2).leader_epoch;
  EXPECT_EQ(produce(1).error, kNone);
  move_to({2, 3});
  const int32_t epoch = describe(2).leader_epoch;
  const auto errors = [&](int32_t through, int32_t believed) {
    FetchRequest fetch = fetch_request(0, 0);
    fetch.topics[0].partitions[0].leader_epoch = believed;
    ListOffsetsRequest list = offsets_request(0, -1);
    list.topics[0].partitions[0].leader_epoch = believed;
    OffsetForLeaderEpochRequest end;
    end.topics.add().name = "t";
    end.topics[0].partitions.add() = {.current_leader_epoch = believed, .leader_epoch = before};
    return std::vector{only_partition(client(through).ask(fetch)).error,
                       only_partition(client(through).ask(list)).error,
                       only_partition(client(through).ask(end)).error};
  };
  EXPECT_THAT(errors(2, epoch), testing::Each(kNone));
  EXPECT_THAT(errors(2, before), testing::Each(kFencedLeaderEpoch));
  EXPECT_THAT(errors(2, epoch + 1), testing::Each(kUnknownLeaderEpoch));
  for (const int32_t other : {1, 3}) {
    EXPECT_THAT(errors(other, epoch), testing::Each(kNotLeaderOrFollower));
    EXPECT_EQ(produce(other).error, kNotLeaderOrFollower);
  }
  EXPECT_EQ(produce(2).base_offset, 1);
}

TEST_F(Failover, ANodeThatStopsTellsItsClientsWhereToGo) {
  open_session(-1);
  next.max_wait_ms = 60'000;
  watcher->send(next);
  settle();
  stop(1);
  EXPECT_EQ(only_partition(watcher->receive<FetchRequest>()).error, kNotLeaderOrFollower);
  settle();
  const Described partition = describe(2);
  EXPECT_THAT(ids(partition.offline_replicas), ElementsAre(1));
  EXPECT_EQ(produce(partition.leader_id).error, kNone);
}

TEST_F(Failover, APartitionWhoseReplicasAreAllAwayHasNoLeader) {
  ASSERT_EQ(create(2, "lone", {{3}}), kNone);
  settle();
  stop(3);
  settle();
  EXPECT_EQ(describe(1, 0, "lone").error, kLeaderNotAvailable);
  EXPECT_EQ(describe(1, 0, "lone").leader_id, -1);
  EXPECT_EQ(elect(1, 0, "lone"), kPreferredLeaderNotAvailable);
  EXPECT_EQ(elect(1, 1, "lone"), kEligibleLeadersNotAvailable);
}

TEST_F(Failover, AcksAllWaitsForTheReplicasUntilTheRequestTimesOut) {
  store_.set_running(false);  // So that node 3 stays in the ISR.
  stop(3);
  EXPECT_EQ(produce(1, 1).base_offset, 0);
  const Instant asked = now();
  const Produced late = produce(1);
  EXPECT_EQ(late.error, kRequestTimedOut);
  EXPECT_EQ(late.base_offset, -1);
  EXPECT_THAT(now() - asked, testing::AllOf(testing::Ge(3s), testing::Lt(4s)));
}

TEST_F(Failover, TooFewReplicasRefuseAcksAll) {
  stop(2);
  stop(3);
  await([&] { return describe(1).in_sync_replicas.size() == 1; });
  EXPECT_EQ(produce(1).error, kNotEnoughReplicas);
  EXPECT_EQ(produce(1, 1).base_offset, 0);
}

TEST_F(Failover, ABatchThatLosesItsReplicasWhileItWaitsIsSaidToBeStored) {
  cut_off(1);
  ProduceRequest request = produce_request(0, batch("a"));
  request.timeout_ms = 100'000;
  EXPECT_EQ(only_partition(client(1).ask(request)).error, kNotEnoughReplicasAfterAppend);
  EXPECT_EQ(end_offset(1).offset, 0);
  simulation_.world.internet().heal_all();
  await([&] { return end_offset(1).offset == 1; });
}

TEST_F(Failover, ANewLeaderNamesNoEndUntilItHasHeardFromItsFollowers) {
  cut_off(3);
  ASSERT_EQ(produce(1, 1).error, kNone);
  settle();
  move_to({2, 1, 3});
  EXPECT_EQ(end_offset(2).error, kOffsetNotAvailable);
  EXPECT_EQ(only_partition(client(2).ask(offsets_request(0, -1), 4)).error, kLeaderNotAvailable);
  EXPECT_EQ(only_partition(client(2).ask(offsets_request(0, -2))).offset, 0);
  simulation_.world.internet().heal_all();
  await([&] { return end_offset(2).error == kNone; });
  EXPECT_EQ(end_offset(2).offset, 1);
}

TEST_F(Failover, AnEpochEndsWhereTheNextLeaderBegan) {
  const int32_t first = describe(1).leader_epoch;
  ASSERT_EQ(produce(1).error, kNone);
  cut_off(1);
  ASSERT_EQ(produce(1, 1).base_offset, 1);  // No other node gets this one.
  stop(1);
  const int32_t leader = await_successor();
  const int32_t second = describe(leader).leader_epoch;
  EXPECT_EQ(produce(leader).base_offset, 1);
  EXPECT_EQ(produce(leader).base_offset, 2);

  const auto end_of = [&](int32_t epoch) {
    OffsetForLeaderEpochRequest request;
    request.topics.add().name = "t";
    request.topics[0].partitions.add().leader_epoch = epoch;
    const auto answer = only_partition(client(leader).ask(request));
    return std::pair<int32_t, int64_t>(answer.leader_epoch, answer.end_offset);
  };
  EXPECT_THAT(end_of(first), testing::Pair(first, 1));
  EXPECT_THAT(end_of(second), testing::Pair(second, 3));
  EXPECT_THAT(end_of(second + 1), testing::Pair(-1, -1));
}

TEST_F(Failover, BatchesInFlightBehindARefusedOneAreNotToldOfTheGap) {
  const ProducerId producer{client(1).ask(InitProducerIdRequest{}).producer_id};
  const auto send = [&](int32_t partition, int32_t sequence) {
    BatchBuilder builder = records({"a"});
    builder.set_producer(producer, 0, sequence);
    const ProduceRequest request = produce_request(partition, as_text(builder.finish()));
    return only_partition(client(1).ask(request)).error;
  };
  ASSERT_EQ(send(0, 0), kNone);
  move_to({2, 1, 3});
  EXPECT_EQ(send(0, 1), kNotLeaderOrFollower);
  move_to({1, 2, 3});
  EXPECT_EQ(send(0, 2), kNotLeaderOrFollower);
  EXPECT_EQ(send(1, 9), kOutOfOrderSequenceNumber) << "it is another partition";
  EXPECT_EQ(send(0, 3), kNotLeaderOrFollower);
  EXPECT_EQ(send(0, 4), kNotLeaderOrFollower);
  EXPECT_EQ(send(0, 5), kOutOfOrderSequenceNumber) << "it cannot have been in flight";
  EXPECT_EQ(send(0, 1), kNone);
}

TEST_F(Failover, ANewProducersSecondBatchIsNotStoredWithoutItsFirst) {
  ASSERT_EQ(produce(1).error, kNone);
  const auto send = [&](int64_t producer, int32_t sequence) {
    BatchBuilder builder = records({"a"});
    builder.set_producer(ProducerId{producer}, 0, sequence);
    return only_partition(client(1).ask(produce_request(0, as_text(builder.finish())))).error;
  };
  move_to({2, 1, 3});
  EXPECT_EQ(send(77, 0), kNotLeaderOrFollower);
  move_to({1, 2, 3});
  EXPECT_EQ(send(77, 1), kNotLeaderOrFollower);
  EXPECT_EQ(send(77, 2), kNotLeaderOrFollower);
  EXPECT_EQ(send(77, 0), kNone);
  EXPECT_EQ(send(77, 1), kNone);
  EXPECT_EQ(send(78, 50), kNone) << "the log may have forgotten this one";
}

TEST_F(Failover, ARefusalExplainsAGapEvenIfItsRequestFinishesLater) {
  ProduceRequest slow = produce_request(0, batch("a"));
  slow.topics.add() = produce_request(0, batch("a"), "new").topics[0];
  slow.timeout_ms = 100'000;
  cut_off(3);  // So "t" holds this request up until the ISR shrinks.
  Client producer = connect(1);
  producer.send(slow);
  settle();
  ASSERT_EQ(create(1, "new", {{1}}), kNone);
  settle();

  BatchBuilder builder = records({"a"});
  builder.set_producer(ProducerId{77}, 0, 1);
  ProduceRequest quick = produce_request(0, as_text(builder.finish()), "new");
  quick.acks = 1;
  producer.send(quick);
  EXPECT_EQ(producer.receive<ProduceRequest>().topics[1].partitions[0].error,
            kUnknownTopicOrPartition);
  EXPECT_EQ(only_partition(producer.receive<ProduceRequest>()).error, kUnknownTopicOrPartition);
  simulation_.world.internet().heal_all();
}

TEST_F(Failover, TheNextLeaderStoresAnIdempotentRetryOnce) {
  const ProducerId producer{client(3).ask(InitProducerIdRequest{}).producer_id};
  EXPECT_NE(client(2).ask(InitProducerIdRequest{}).producer_id, producer.value);
  const auto send = [&](int32_t through, int32_t sequence) {
    BatchBuilder builder = records({"a"});
    builder.set_producer(producer, 0, sequence);
    return only_partition(client(through).ask(produce_request(0, as_text(builder.finish()))));
  };
  for (int32_t sequence = 0; sequence < 5; ++sequence) {
    EXPECT_EQ(send(1, sequence).base_offset, sequence);
  }
  node(1).link.set_reachable(false);
  const int32_t leader = await_successor();
  EXPECT_THAT(send(1, 5).error, testing::AnyOf(kNotLeaderOrFollower, kRequestTimedOut));
  EXPECT_EQ(send(leader, 7).error, kOutOfOrderSequenceNumber);
  for (int32_t sequence = 0; sequence < 6; ++sequence) {
    EXPECT_EQ(send(leader, sequence).base_offset, sequence);
  }
  EXPECT_EQ(end_offset(leader).offset, 6);
}

TEST_F(Failover, APreferredElectionGivesAPartitionBackOnceItsReplicaIsInSync) {
  EXPECT_EQ(elect(2), kElectionNotNeeded);
  EXPECT_EQ(elect(2, 1), kElectionNotNeeded);
  EXPECT_EQ(elect(2, 0, "absent"), kUnknownTopicOrPartition);
  stop(1);
  const int32_t leader = await_successor();
  EXPECT_EQ(elect(2), kPreferredLeaderNotAvailable);
  ASSERT_THAT(start(1), IsOk());
  await([&] { return describe(3).in_sync_replicas.size() == kNodes; });
  EXPECT_EQ(describe(3).leader_id, leader);
  EXPECT_EQ(elect(3), kNone);
  EXPECT_EQ(describe(3).leader_id, 1);
}

TEST_F(Failover, OnlyAnUncleanElectionLetsAReplicaThatIsBehindLead) {
  stop(3);
  ASSERT_EQ(produce(1).error, kNone);
  stop(2);
  stop(1);
  ASSERT_THAT(start(3), IsOk());
  simulation_.world.run_for(10s);
  EXPECT_EQ(describe(3).leader_id, -1);
  EXPECT_EQ(elect(3, 1), kNone);
  EXPECT_EQ(describe(3).leader_id, 3);
  EXPECT_EQ(produce(3, 1).base_offset, 0);
}

TEST_F(Failover, ASettingThatIsChangedThroughAnyNodeBindsTheLeader) {
  for (int32_t id = 1; id <= kNodes; ++id) {
    const bool refuses = id % 2 == 1;
    AlterConfigsRequest request;
    request.resources.add() = {.type = 2, .name = "t"};
    request.resources[0].configs.add() = {.name = "max.message.bytes",
                                          .value = refuses ? "10" : "1000"};
    EXPECT_EQ(client(id).ask(request).resources[0].error, kNone);
    settle();
    EXPECT_EQ(produce(1).error, refuses ? kMessageTooLarge : kNone);
  }
}

TEST_F(Failover, ASessionFollowsAReplicaThatIsMovedAwayAndBack) {
  open_session(-1);
  move_to({2, 3});
  EXPECT_EQ(only_partition(go_on()).error, kNotLeaderOrFollower);
  EXPECT_EQ(only_partition(go_on()).error, kNotLeaderOrFollower);
  move_to({1, 2});
  EXPECT_EQ(only_partition(go_on()).error, kNone);
  EXPECT_TRUE(go_on().topics.empty());

  move_to({2, 3});  // And now without a Fetch in between.
  move_to({1, 2});
  ASSERT_EQ(produce(1).error, kNone);
  EXPECT_EQ(only_partition(go_on()).error, kNotLeaderOrFollower);
  EXPECT_FALSE(only_partition(go_on()).records.bytes.empty());
}

TEST_F(Failover, AParkedReadGetsNoRecordsOfALaterEpoch) {
  open_session(describe(1).leader_epoch);
  move_to({2, 1, 3});
  move_to({1, 2, 3});
  ASSERT_EQ(produce(1).error, kNone);
  const Fetched answer = only_partition(go_on());
  EXPECT_EQ(answer.error, kFencedLeaderEpoch);
  EXPECT_TRUE(answer.records.bytes.empty());
}

TEST_F(Failover, TopicsGetTheReplicasThatAreAskedFor) {
  CreateTopicsRequest request = create_request("wide", 1);
  request.topics[0].replication_factor = 4;
  EXPECT_EQ(client(2).ask(request).topics[0].error, kInvalidReplicationFactor);
  request.topics[0].replication_factor = 3;
  EXPECT_EQ(client(2).ask(request).topics[0].replication_factor, 3);
  EXPECT_EQ(create(3, "odd", {{1, 7}}), kInvalidReplicaAssignment);
  EXPECT_EQ(describe(3, 0, "automatic").replicas.size(), 2);

  CreatePartitionsRequest growth;
  growth.topics.add() = {.name = "automatic", .partition_count = 2};
  auto& replicas = growth.topics[0].assignments.add().replicas;
  replicas.add() = 3;
  replicas.add() = 1;
  EXPECT_EQ(client(2).ask(growth).topics[0].error, kNone);
  EXPECT_THAT(ids(describe(2, 1, "automatic").replicas), ElementsAre(3, 1));
}

TEST_F(Failover, ANodeWaitsToHearOfATopicThatIsBeingMade) {
  DescribeConfigsRequest request;
  request.resources.add() = {.type = 2, .name = "new"};
  client(2).send(request);
  ASSERT_EQ(create(1, "new", {{1}}), kNone);
  EXPECT_EQ(client(2).receive<DescribeConfigsRequest>().resources[0].error, kNone);
  request.resources[0].name = "absent";
  EXPECT_EQ(client(2).ask(request).resources[0].error, kUnknownTopicOrPartition);
}

TEST_F(Failover, AReassignmentIsListedUntilItEndsOrIsCancelled) {
  move_to({1, 2});
  ListPartitionReassignmentsRequest all;
  all.topics.null = true;
  EXPECT_TRUE(client(2).ask(all).topics.empty());
  EXPECT_EQ(reassign(2, {}), kNoReassignmentInProgress);

  node(3).link.set_reachable(false);  // So that it does not hear of its new replica.
  ASSERT_EQ(reassign(2, {1, 3}), kNone);
  const auto listed = only_partition(client(2).ask(all));
  EXPECT_THAT(ids(listed.replicas), UnorderedElementsAre(1, 2, 3));
  EXPECT_THAT(ids(listed.adding), ElementsAre(3));
  EXPECT_THAT(ids(listed.removing), ElementsAre(2));
  EXPECT_EQ(reassign(2, {}), kNone);
  await([&] { return client(2).ask(all).topics.empty(); });
  EXPECT_THAT(ids(describe(2).replicas), ElementsAre(1, 2));
}

TEST_F(Failover, AReassignmentCanBeForbiddenToChangeTheNumberOfReplicas) {
  move_to({1, 2});
  const auto ask = [&](const Ids& replicas) {
    AlterPartitionReassignmentsRequest request{.allow_replica_count_change = false};
    request.topics.add().name = "t";
    auto& wanted = request.topics[0].partitions.add().replicas;
    for (const int32_t replica : replicas) {
      wanted.add() = replica;
    }
    const auto answer = only_partition(client(2).ask(request));
    return fmt::format("{}: {}", error_name(answer.error), answer.message.value_or(""));
  };
  EXPECT_EQ(
      ask({1, 2, 3}),
      "INVALID_REPLICATION_FACTOR: this goes from 2 replicas to 3, which the request forbids");
  EXPECT_EQ(ask({1, 2, 2}), "INVALID_REPLICA_ASSIGNMENT: node 2 is named twice for one partition");
  EXPECT_EQ(ask({9}), "INVALID_REPLICA_ASSIGNMENT: there is no node 9 to assign it to");
  EXPECT_EQ(ask({1, 3}), "NONE: ");
}

TEST_F(Failover, ANodeDescribesOnlyItsOwnReplicasAndNeverTheSecret) {
  move_to({1, 2});
  DescribeLogDirsRequest all;
  all.topics.null = true;
  const auto held = client(3).ask(all).directories[0].topics[0].partitions;
  ASSERT_EQ(held.size(), 1);
  EXPECT_EQ(held[0].index, 1);

  DescribeConfigsRequest request{.include_synonyms = true};
  request.resources.add() = {.type = 4, .name = "3"};
  request.resources[0].keys.add() = "cluster.secret";
  const auto secret = client(3).ask(request).resources[0].configs[0];
  EXPECT_TRUE(secret.is_sensitive);
  EXPECT_EQ(secret.value, std::nullopt);
  EXPECT_EQ(secret.synonyms[0].value, std::nullopt);
}

TEST_F(Failover, WithoutTheStoreRecordsFlowAndAdminRequestsFail) {
  store_.set_running(false);
  settle();
  EXPECT_EQ(produce(1).error, kNone);
  const auto refused = client(2).ask(create_request("new", 1)).topics[0];
  EXPECT_EQ(refused.error, kBrokerNotAvailable);
  EXPECT_NE(refused.message.value_or(""), "");
  EXPECT_EQ(describe(2, 0, "automatic").error, kLeaderNotAvailable);
}

TEST_F(Failover, ABlockOfProducerIdsIsUsedThoughTheReplyToItsReservationIsLost) {
  std::set<int64_t> ids;
  for (int count = 0; count < 1010; ++count) {
    node(1).link.lose_next_reply();
    ids.insert(client(1).ask(InitProducerIdRequest{}).producer_id);
  }
  ids.erase(kNoProducer.value);
  EXPECT_GE(ids.size(), 1009);
}

TEST_F(Failover, WithoutTheStoreProducerIdsLastUntilTheNodesBlockIsSpent) {
  store_.set_running(false);
  settle();
  int given = 0;
  KafkaError error = kNone;
  while (given < 2000 && (error = client(2).ask(InitProducerIdRequest{}).error) == kNone) {
    ++given;
  }
  EXPECT_GT(given, 900);
  EXPECT_EQ(error, kCoordinatorLoadInProgress);
  store_.set_running(true);
  await([&] { return client(2).ask(InitProducerIdRequest{}).error == kNone; });
}

}  // namespace
}  // namespace millrace
