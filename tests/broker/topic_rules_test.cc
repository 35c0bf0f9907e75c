#include "core/record/codec.h"
#include "tests/broker/broker_fixture.h"

namespace millrace {
namespace {

using namespace protocol;
using enum KafkaError;
using testing::HasSubstr;

using TopicRules = BrokerTest;

std::string bytes_of(BatchBuilder builder, Codec codec = Codec::kNone) {
  return std::string(as_text(builder.finish(codec)));
}

TEST_F(TopicRules, ATopicThatCompactsRefusesARecordWithoutAKey) {
  BatchBuilder tombstone;
  tombstone.add({.key = "key"});
  for (const std::string policy : {"compact", "compact,delete"}) {
    configure({{"cleanup.policy", policy}});
    const Produced refused = produce(0, batch("value"));
    EXPECT_EQ(refused.error, kInvalidRecord);
    EXPECT_THAT(refused.message.value_or(""), HasSubstr("no key"));
    EXPECT_EQ(produce(0, bytes_of(tombstone)).error, kNone);
  }
  EXPECT_EQ(end_offset(0), 2);
}

TEST_F(TopicRules, LogAppendTimeReplacesAnyTimeAndIsReported) {
  EXPECT_EQ(produce(0, batch("value")).log_append_time, -1);
  configure({{"message.timestamp.type", "LogAppendTime"}});
  BatchBuilder builder;
  builder.add({.value = "value", .timestamp = {INT64_MAX}});
  builder.set_producer(ProducerId{1}, 0, 0);
  const int64_t before = simulation_.world.wall_time().value;
  const int64_t time = produce(1, bytes_of(builder)).log_append_time;
  EXPECT_GE(time, before);
  EXPECT_LE(time, simulation_.world.wall_time().value);
  EXPECT_EQ(produce(1, bytes_of(builder)).base_offset, 0) << "a retry is still known";

  restart();
  const Bytes bytes = fetch(1, 0).records.bytes;
  const BatchHeader header(bytes);
  EXPECT_TRUE(header.has_log_append_time());
  EXPECT_EQ(header.max_timestamp().value, time);
  EXPECT_EQ(header.crc(), batch_crc(bytes));
  EXPECT_EQ(only_partition(client().ask(offsets_request(1, before))).timestamp, time);
}

TEST_F(TopicRules, BatchesOfEveryCodecAreStoredInTheTopics) {
  const BatchBuilder builder = records({std::string(1000, 'a'), "b"});
  for (const std::string type : {"uncompressed", "gzip", "snappy", "lz4", "zstd"}) {
    configure({{"compression.type", type}});
    const std::string expected = bytes_of(builder, parse_codec(type).value_or(Codec::kNone));
    for (int32_t sent = 0; sent < static_cast<int32_t>(kCodecCount); ++sent) {
      const int64_t offset =
          produce(sent % 2, bytes_of(builder, static_cast<Codec>(sent))).base_offset;
      EXPECT_EQ(as_text(fetch(sent % 2, offset).records.bytes), stored(expected, offset))
          << type << " from codec " << sent;
    }
  }
}

TEST_F(TopicRules, TheSizeLimitHoldsAfterRecompressionToo) {
  const BatchBuilder builder = records({std::string(5000, 'a')});
  const auto send_with_limit = [&](size_t bytes) {
    configure({{"compression.type", "uncompressed"}, {"max.message.bytes", std::to_string(bytes)}});
    return produce(0, bytes_of(builder, Codec::kGzip));
  };
  const Produced refused = send_with_limit(builder.size() - 1);
  EXPECT_EQ(refused.error, kMessageTooLarge);
  EXPECT_THAT(refused.message.value_or(""), HasSubstr("max.message.bytes"));
  EXPECT_EQ(send_with_limit(builder.size()).base_offset, 0);
}

TEST_F(TopicRules, RecompressionKeepsOrderAndWaitsForMemory) {
  configure({{"compression.type", "uncompressed"}});
  const std::string large = batch(std::string(900'000, 'a'), Codec::kLz4);
  const std::string as_it_is = batch("small");
  constexpr int kRounds = 12;  // They grow to more than the eighth of a shard's memory.
  Client other = connect();
  for (int round = 0; round < kRounds; ++round) {
    client().send(produce_request(0, large));
    client().send(produce_request(0, as_it_is));
    other.send(produce_request(1, large));
  }
  for (int64_t offset = 0; offset < int64_t{2} * kRounds; ++offset) {
    EXPECT_EQ(only_partition(client().receive<ProduceRequest>()).base_offset, offset);
  }
  for (int64_t offset = 0; offset < kRounds; ++offset) {
    EXPECT_EQ(only_partition(other.receive<ProduceRequest>()).base_offset, offset);
  }
}

TEST_F(TopicRules, OneRequestMayGrowOnlyToAnEighthOfAShardsMemory) {
  configure({{"compression.type", "uncompressed"}, {"max.message.bytes", "10m"}});
  const std::string large = batch(std::string(9 * kMiB, 'a'), Codec::kZstd);
  ProduceRequest request = produce_request(0, large);
  request.topics[0].partitions.add() = produce_request(1, large).topics[0].partitions[0];
  const auto answers = client().ask(request).topics[0].partitions;
  EXPECT_EQ(answers[0].error, kNone) << "a batch may have all of it to itself";
  EXPECT_EQ(answers[1].error, kMessageTooLarge);
  EXPECT_EQ(produce(1, large).base_offset, 0);
}

}  // namespace
}  // namespace millrace
