#include "tests/broker/broker_fixture.h"

namespace millrace {

using namespace protocol;

void BrokerTest::SetUp() {
  restart({{"log.dirs", "/data"},
           {"listeners", "PLAINTEXT://127.0.0.1:0"},
           {"journal.bytes", "4m"},
           {"connections.max.idle.ms", "-1"},
           {"log.retention.ms", "-1"}});
  ASSERT_EQ(client().ask(create_request("t", 2)).topics[0].error, KafkaError::kNone);
}

void BrokerTest::restart(const Changes& changes) {
  stop();
  for (const auto& [name, value] : changes) {
    EXPECT_THAT(settings_.set(name, value), IsOk());
  }
  sim::SimRuntime& runtime = simulation_.runtime;
  engine_ = runtime.block_on(Engine::open(runtime.shards(), settings_)).value();
  broker_ = runtime.block_on(Broker::start(runtime.shards(), *engine_, settings_)).value();
  client_.emplace(connect());
}

void BrokerTest::stop() {
  if (!broker_) {
    return;
  }
  simulation_.runtime.block_on(broker_->stop());
  broker_.reset();
  const Result<void> closed = simulation_.runtime.block_on(engine_->close());
  EXPECT_TRUE(closed || simulation_.files.failures() > 0) << closed.error().message;
  engine_.reset();
}

BatchBuilder RequestsTest::records(const std::vector<std::string>& values) {
  BatchBuilder builder;
  for (const std::string& value : values) {
    builder.add({.value = value, .timestamp = simulation_.world.wall_time()});
  }
  return builder;
}

std::string RequestsTest::batch(const std::string& value, Codec codec) {
  return std::string(as_text(records({value}).finish(codec)));
}

CreateTopicsRequest RequestsTest::create_request(std::string_view name, int32_t partitions) {
  CreateTopicsRequest request;
  request.topics.add() = {.name = name, .partition_count = partitions};
  return request;
}

ProduceRequest RequestsTest::produce_request(int32_t partition, std::string_view bytes,
                                             std::string_view topic) {
  const MutableBytes kept = std::as_writable_bytes(std::span(batches_.emplace_back(bytes)));
  ProduceRequest request{.timeout_ms = 3000};
  request.topics.add().name = topic;
  request.topics[0].partitions.add() = {.index = partition, .records = {kept}};
  return request;
}

FetchRequest RequestsTest::fetch_request(int32_t partition, int64_t offset, int32_t max_wait_ms) {
  FetchRequest request{.max_wait_ms = max_wait_ms, .min_bytes = 1};
  request.topics.add().name = "t";
  request.topics[0].partitions.add() = {.index = partition, .offset = offset};
  return request;
}

ListOffsetsRequest RequestsTest::offsets_request(int32_t partition, int64_t timestamp) {
  ListOffsetsRequest request;
  request.topics.add().name = "t";
  request.topics[0].partitions.add() = {.index = partition, .timestamp = timestamp};
  return request;
}

JoinGroupRequest RequestsTest::join_request(std::string_view member) {
  using namespace std::string_view_literals;
  constexpr std::string_view kWantsT = "\0\0\0\0\0\1\0\1t"sv;
  JoinGroupRequest request{.group = "g",
                           .session_timeout_ms = 600'000,
                           .member_id = member,
                           .protocol_type = "consumer"};
  request.protocols.add() = {"range", {kWantsT}};
  return request;
}

std::string RequestsTest::join_alone(Client& client) {
  const std::string id(client.ask(join_request()).member_id);
  const JoinGroupResponse joined = client.ask(join_request(id));
  SyncGroupRequest sync{.group = "g",
                        .generation = joined.generation,
                        .member_id = id,
                        .protocol_type = "consumer",
                        .protocol = "range"};
  sync.assignments.add() = {id, {"all"}};
  EXPECT_EQ(client.ask(sync).assignment.bytes, "all");
  return id;
}

OffsetCommitRequest RequestsTest::commit_request(int64_t offset, std::string_view topic) {
  OffsetCommitRequest request{.group = "g"};
  request.topics.add().name = topic;
  request.topics[0].partitions.add() = {1, offset, 3, "note"};
  return request;
}

OffsetFetchRequest RequestsTest::committed_request(std::string_view topic) {
  OffsetFetchRequest request{.group = "g"};
  request.topics.add().name = topic;
  request.topics[0].partitions.add() = 1;
  return request;
}

void BrokerTest::configure(const Changes& overrides) {
  AlterConfigsRequest request;
  request.resources.add() = {.type = 2, .name = "t"};
  for (const auto& [name, value] : overrides) {
    request.resources[0].configs.add() = {.name = name, .value = value};
  }
  const auto answer = client().ask(request).resources[0];
  EXPECT_EQ(answer.error, KafkaError::kNone) << answer.message.value_or("");
}

BrokerTest::Produced BrokerTest::produce(int32_t partition, std::string_view bytes) {
  return only_partition(client().ask(produce_request(partition, bytes)));
}

BrokerTest::Fetched BrokerTest::fetch(int32_t partition, int64_t offset) {
  return only_partition(client().ask(fetch_request(partition, offset)));
}

int64_t BrokerTest::end_offset(int32_t partition) {
  return only_partition(client().ask(offsets_request(partition, -1))).offset;
}

std::string stored(std::string_view batch, int64_t offset) {
  std::string bytes(batch);
  stamp_batch(std::as_writable_bytes(std::span(bytes)), Offset{offset}, LeaderEpoch{0});
  return bytes;
}

}  // namespace millrace
