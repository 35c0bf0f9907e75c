#include "tests/broker/broker_fixture.h"

namespace millrace {

using namespace protocol;

void BrokerTest::SetUp() {
  restart({{"log.dirs", "/data"},
           {"listeners", "PLAINTEXT://127.0.0.1:0"},
           {"journal.bytes", "4m"},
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

BatchBuilder BrokerTest::records(const std::vector<std::string>& values) {
  BatchBuilder builder;
  for (const std::string& value : values) {
    builder.add({.value = value, .timestamp = simulation_.world.wall_time()});
  }
  return builder;
}

std::string BrokerTest::batch(const std::string& value, Codec codec) {
  return std::string(as_text(records({value}).finish(codec)));
}

CreateTopicsRequest BrokerTest::create_request(std::string_view name, int32_t partitions) {
  CreateTopicsRequest request;
  request.topics.add() = {.name = name, .partition_count = partitions};
  return request;
}

ProduceRequest BrokerTest::produce_request(int32_t partition, std::string_view bytes,
                                           std::string_view topic) {
  const MutableBytes kept = std::as_writable_bytes(std::span(batches_.emplace_back(bytes)));
  ProduceRequest request;
  request.topics.add().name = topic;
  request.topics[0].partitions.add() = {.index = partition, .records = {kept}};
  return request;
}

FetchRequest BrokerTest::fetch_request(int32_t partition, int64_t offset, int32_t max_wait_ms) {
  FetchRequest request{.max_wait_ms = max_wait_ms, .min_bytes = 1};
  request.topics.add().name = "t";
  request.topics[0].partitions.add() = {.index = partition, .offset = offset};
  return request;
}

ListOffsetsRequest BrokerTest::offsets_request(int32_t partition, int64_t timestamp) {
  ListOffsetsRequest request;
  request.topics.add().name = "t";
  request.topics[0].partitions.add() = {.index = partition, .timestamp = timestamp};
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
