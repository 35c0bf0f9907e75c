#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "broker/server/broker.h"
#include "core/record/batch_builder.h"
#include "tests/broker/client.h"
#include "tests/support/matchers.h"

namespace millrace {

/// The real broker and engine on two simulated shards, with the topic "t" of two partitions.
class BrokerTest : public testing::Test {
 protected:
  using Changes = std::map<std::string, std::string>;
  using Produced = protocol::ProduceResponse::Topic::Partition;
  using Fetched = protocol::FetchResponse::Topic::Partition;

  void SetUp() override;
  void TearDown() override { stop(); }

  /// Starts again on the same files, with a new client().
  void restart(const Changes& changes = {});
  void stop();

  Client connect() { return {client_runtime_, {"127.0.0.1", broker_->endpoint().port}}; }
  Client& client() { return *client_; }
  [[nodiscard]] const std::vector<std::string>& complaints() const {
    return simulation_.runtime.complaints();
  }
  [[nodiscard]] Instant now() const { return simulation_.world.now(); }

  /// One record for each value, stamped with the time of day.
  BatchBuilder records(const std::vector<std::string>& values);
  std::string batch(const std::string& value, Codec codec = Codec::kNone);

  static protocol::CreateTopicsRequest create_request(std::string_view name, int32_t partitions);
  protocol::ProduceRequest produce_request(int32_t partition, std::string_view bytes,
                                           std::string_view topic = "t");
  static protocol::FetchRequest fetch_request(int32_t partition, int64_t offset,
                                              int32_t max_wait_ms = 0);
  static protocol::ListOffsetsRequest offsets_request(int32_t partition, int64_t timestamp);

  /// Makes these the only overrides of "t".
  void configure(const Changes& overrides);

  Produced produce(int32_t partition, std::string_view bytes);
  Fetched fetch(int32_t partition, int64_t offset);
  int64_t end_offset(int32_t partition);

  sim::Simulation simulation_{1, {.shard_count = 2}};
  Settings settings_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Broker> broker_;

 private:
  sim::Filesystem client_files_;
  sim::SimRuntime client_runtime_{simulation_.world, client_files_};
  std::optional<Client> client_;
  std::deque<std::string> batches_;  ///< What the Produce requests point to.
};

/// The first partition of the first topic in a response.
template <class Response>
auto only_partition(const Response& response) {
  EXPECT_EQ(response.topics.size(), 1);
  return response.topics[0].partitions[0];
}

/// `batch` as the log holds it at `offset`.
std::string stored(std::string_view batch, int64_t offset);

}  // namespace millrace
