#include "tests/broker/broker_fixture.h"

namespace millrace {
namespace {

using namespace protocol;
using namespace std::chrono_literals;
using enum KafkaError;

class Cluster : public BrokerTest {
 protected:
  static CreatePartitionsRequest growth(std::string_view name, int32_t total) {
    CreatePartitionsRequest request;
    request.topics.add() = {.name = name, .partition_count = total};
    request.topics[0].assignments.null = true;
    return request;
  }
  KafkaError outcome(const CreatePartitionsRequest& request, int16_t version = 3) {
    return client().ask(request, version).topics[0].error;
  }
  int32_t node_id() { return client().ask(MetadataRequest{}).controller_id; }
};

TEST_F(Cluster, EveryVersionOfCreatePartitionsAddsSomeThatOutliveARestart) {
  for (int16_t version = 0; version <= 3; ++version) {
    EXPECT_EQ(outcome(growth("t", 3 + version), version), kNone);
    EXPECT_EQ(produce(2 + version, batch("a")).base_offset, 0);
  }
  restart();
  EXPECT_EQ(end_offset(5), 1);
}

TEST_F(Cluster, ABadOrOnlyValidatedGrowthAddsNothing) {
  EXPECT_EQ(outcome(growth("missing", 3)), kUnknownTopicOrPartition);
  EXPECT_EQ(outcome(growth("t", 2)), kInvalidPartitions);
  EXPECT_EQ(outcome(growth("t", INT32_MIN)), kInvalidPartitions);
  client().ask(FindCoordinatorRequest{.key = "g"}, 3);
  EXPECT_EQ(outcome(growth("__consumer_offsets", 500)), kInvalidRequest);

  CreatePartitionsRequest request = growth("t", 3);
  request.validate_only = true;
  request.topics[0].assignments.null = false;
  EXPECT_EQ(outcome(request), kInvalidReplicaAssignment);
  request.topics[0].assignments.add().replicas.add() = node_id() + 1;
  EXPECT_EQ(outcome(request), kInvalidReplicaAssignment);
  request.topics[0].assignments[0].replicas[0] = node_id();
  EXPECT_EQ(outcome(request), kNone);
  request.topics.add().name = "t";
  EXPECT_EQ(outcome(request), kInvalidRequest);
  EXPECT_EQ(produce(2, batch("a")).error, kUnknownTopicOrPartition);
}

TEST_F(Cluster, DescribeLogDirsGivesTheSizeOfEachPartitionThatExists) {
  const std::string sent = batch("a");
  produce(1, sent);
  restart();
  DescribeLogDirsRequest all;
  all.topics.null = true;
  for (int16_t version = 1; version <= 4; ++version) {
    const auto directory = client().ask(all, version).directories[0];
    EXPECT_EQ(directory.path, "/data");
    EXPECT_EQ(directory.usable_bytes > 0, version == 4);
    ASSERT_EQ(directory.topics[0].partitions.size(), 2);
    EXPECT_EQ(directory.topics[0].partitions[0].bytes, 0);
    EXPECT_EQ(directory.topics[0].partitions[1].bytes, sent.size());
  }
  DescribeLogDirsRequest some;
  some.topics.add().name = "t";
  for (const int32_t index : {1, 1, 7, -1}) {
    some.topics[0].partitions.add() = index;
  }
  EXPECT_EQ(client().ask(some).directories[0].topics[0].partitions.size(), 1);
}

TEST_F(Cluster, DescribeLogDirsNamesADirectoryThatHasFailed) {
  restart({{"log.dirs", "/data,/more"}});
  simulation_.files.fail_when(
      [](const sim::Operation& operation) { return operation.path.starts_with("/data"); });
  produce(0, batch("a"));
  simulation_.world.run_for(1s);
  DescribeLogDirsRequest all;
  all.topics.null = true;
  const DescribeLogDirsResponse response = client().ask(all);
  EXPECT_EQ(response.directories[0].error, kKafkaStorageError);
  EXPECT_TRUE(response.directories[0].topics.empty());
  EXPECT_EQ(response.directories[1].error, kNone);
}

TEST_F(Cluster, DescribeClusterAgreesWithMetadata) {
  const MetadataResponse metadata = client().ask(MetadataRequest{});
  for (int16_t version = 0; version <= 1; ++version) {
    const DescribeClusterResponse cluster = client().ask(DescribeClusterRequest{}, version);
    EXPECT_EQ(cluster.cluster_id, metadata.cluster_id);
    EXPECT_EQ(cluster.controller_id, metadata.controller_id);
    EXPECT_EQ(cluster.brokers[0].port, metadata.brokers[0].port);
  }
  EXPECT_EQ(client().ask(DescribeClusterRequest{.endpoint_type = 2}).error,
            kMismatchedEndpointType);
}

TEST_F(Cluster, ThePresentEpochEndsAtTheHighWatermark) {
  produce(1, batch("a"));
  const auto end_of = [this](int32_t epoch, int32_t believed, int16_t version = 4) {
    OffsetForLeaderEpochRequest request;
    request.topics.add().name = "t";
    request.topics[0].partitions.add() = {
        .index = 1, .current_leader_epoch = believed, .leader_epoch = epoch};
    const auto answer = only_partition(client().ask(request, version));
    return fmt::format("{} {} {}", error_name(answer.error), answer.leader_epoch,
                       answer.end_offset);
  };
  for (int16_t version = 2; version <= 4; ++version) {
    EXPECT_EQ(end_of(0, 0, version), "NONE 0 1");
  }
  EXPECT_EQ(end_of(1, -1), "NONE -1 -1");
  EXPECT_EQ(end_of(0, 1), "UNKNOWN_LEADER_EPOCH -1 -1");
}

TEST_F(Cluster, NoElectionIsNeeded) {
  ElectLeadersRequest request;
  request.topics.add().name = "t";
  request.topics[0].partitions.add() = 1;
  for (int16_t version = 0; version <= 2; ++version) {
    EXPECT_EQ(only_partition(client().ask(request, version)).error, kElectionNotNeeded);
  }
  request.topics[0].partitions[0] = 2;
  EXPECT_EQ(only_partition(client().ask(request)).error, kUnknownTopicOrPartition);
}

TEST_F(Cluster, AnUnknownKindOfElectionIsRefused) {
  ElectLeadersRequest request{.election_type = 2};
  request.topics.add().name = "t";
  request.topics[0].partitions.add() = 1;
  EXPECT_EQ(only_partition(client().ask(request)).error, kInvalidRequest);

  ElectLeadersRequest all{.election_type = 2};
  all.topics.null = true;
  const auto response = client().ask(all);
  EXPECT_EQ(response.error, kInvalidRequest);
  EXPECT_TRUE(response.topics.empty());
}

TEST_F(Cluster, APartitionCanOnlyBeReassignedToWhereItIs) {
  AlterPartitionReassignmentsRequest request;
  request.topics.add().name = "t";
  auto& replicas = request.topics[0].partitions.add().replicas;
  replicas.add() = node_id();
  EXPECT_EQ(only_partition(client().ask(request)).error, kNone);
  replicas.add() = node_id() + 1;
  EXPECT_EQ(only_partition(client().ask(request)).error, kInvalidReplicaAssignment);
  replicas.null = true;
  EXPECT_EQ(only_partition(client().ask(request)).error, kNoReassignmentInProgress);
  EXPECT_TRUE(client().ask(ListPartitionReassignmentsRequest{}).topics.empty());
}

}  // namespace
}  // namespace millrace
