#include "broker/server/connection.h"

#include <sys/resource.h>

#include "broker/server/shard_server.h"
#include "tests/broker/broker_fixture.h"

namespace millrace {
namespace {

using namespace protocol;
using namespace std::chrono_literals;
using namespace std::string_literals;
using enum KafkaError;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr int kInFlightMax = 64;

class Connections : public BrokerTest {
 protected:
  /// On each shard, a client that announces a Produce of `length`, and goes silent after `sent`.
  void stall(size_t length, size_t sent) {
    const auto prefix = big_endian(static_cast<uint32_t>(length));
    const std::string start(reinterpret_cast<const char*>(&prefix), sizeof(prefix));
    for (size_t shard = 0; shard < simulation_.runtime.shards().size(); ++shard) {
      stalled_.emplace_back(connect()).send_bytes(start + std::string(sent, '\0'));
    }
  }

  std::deque<Client> stalled_;
};

TEST_F(Connections, AdvertiseTheVersionRangesThatClientsLookFor) {
  std::string ranges;
  for (const auto& api : client().ask(ApiVersionsRequest{}).apis) {
    ranges += fmt::format("{}:{}-{} ", api.key, api.min_version, api.max_version);
  }
  EXPECT_EQ(
      ranges,
      "0:0-11 1:4-12 2:1-7 3:0-12 8:2-8 9:1-8 10:0-4 11:0-9 12:0-4 13:0-5 14:0-5 15:0-5 "
      "16:0-5 17:0-1 18:0-4 19:0-7 20:0-6 21:0-2 22:0-4 23:2-4 32:0-4 33:0-2 35:1-4 36:0-2 37:0-3 "
      "42:0-2 43:0-2 44:0-1 45:0-1 46:0-0 47:0-0 48:0-1 50:0-0 51:0-0 60:0-1 68:0-1 ");
}

TEST_F(Connections, ApiVersionsFromTheFutureGetsAVersion0ReplyAndAnotherTry) {
  client().send(ApiVersionsRequest{}, 5);
  const ApiVersionsResponse reply = client().receive<ApiVersionsRequest>(0);
  EXPECT_EQ(reply.error, kUnsupportedVersion);
  EXPECT_EQ(reply.apis.size(), kHandlers.size());
  EXPECT_EQ(client().ask(ApiVersionsRequest{}).error, kNone);
}

TEST_F(Connections, RepliesKeepTheOrderOfTheRequests) {
  const Instant start = now();
  client().send(fetch_request(0, 0, 60'000));
  client().send(produce_request(1, batch("a")));
  client().send(MetadataRequest{});
  client().send(produce_request(0, batch("b")));
  client().send(offsets_request(0, -1));

  EXPECT_EQ(only_partition(client().receive<FetchRequest>()).high_watermark, 1);
  EXPECT_LT(now() - start, 10s) << "the Produce behind the Fetch wakes it";
  EXPECT_EQ(only_partition(client().receive<ProduceRequest>()).index, 1);
  EXPECT_EQ(client().receive<MetadataRequest>().brokers.size(), 1);
  EXPECT_EQ(only_partition(client().receive<ProduceRequest>()).index, 0);
  EXPECT_EQ(only_partition(client().receive<ListOffsetsRequest>()).offset, 1);
}

TEST_F(Connections, ADeepPipelineIsAppendedInOrderAndAFetchSeesAllOfIt) {
  constexpr int kRequests = 5 * kInFlightMax;
  for (int i = 0; i < kRequests; ++i) {
    client().send(produce_request(i % 2, batch("v", i % 3 == 0 ? Codec::kGzip : Codec::kNone)));
  }
  client().send(fetch_request(1, 0));
  for (int i = 0; i < kRequests; ++i) {
    ASSERT_EQ(only_partition(client().receive<ProduceRequest>()).base_offset, i / 2);
  }
  EXPECT_EQ(only_partition(client().receive<FetchRequest>()).high_watermark, kRequests / 2);
}

TEST_F(Connections, ReadingPausesAtTheLimitOfRequestsInFlight) {
  const uint64_t before = simulation_.runtime.total(&Metrics::requests);
  for (int i = 0; i < 2 * kInFlightMax; ++i) {
    client().send(fetch_request(0, 0, 60'000));
  }
  simulation_.world.run_for(1s);
  EXPECT_EQ(simulation_.runtime.total(&Metrics::requests) - before, kInFlightMax);

  restart({{"connections.max.in.flight.requests", "3"}});
  const uint64_t restarted = simulation_.runtime.total(&Metrics::requests);
  for (int i = 0; i < 10; ++i) {
    client().send(fetch_request(0, 0, 60'000));
  }
  simulation_.world.run_for(1s);
  EXPECT_EQ(simulation_.runtime.total(&Metrics::requests) - restarted, 3);
}

TEST_F(Connections, AreDealtToTheShardsInTurn) {
  connect().ask(ApiVersionsRequest{});
  EXPECT_EQ(simulation_.runtime.shard(0).metrics.requests.value(), 1);
  EXPECT_EQ(simulation_.runtime.shard(1).metrics.requests.value(), 1);
}

TEST_F(Connections, ABadFrameClosesItsConnectionAloneOnceEarlierRequestsAreAnswered) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"GET / HTTP/1.1\r\n\r\n", "socket.request.max.bytes"},
      {"\xff\xff\xff\xff", "length of -1"},
      {"\0\0\0\0"s, "length of 0"},
      {"\0\0\0\x0a\0\x03\0\0\0\0\0\x01\0\x09"s, "header is malformed"},
      {"\0\0\0\x0a\x7f\0\0\0\0\0\0\x01\0\0"s, "API key 32512"},
      {"\0\x40\0\x01\0\x03"s, "Metadata request of 4194305 bytes"},
      {"\0\0\0\x0a\0\0\0\x02\0\0\0\x01\0\0"s, "Produce version 2"},
      {"\0\0\0\x0a\0\x01\0\x0d\0\0\0\x01\0\0"s, "Fetch version 13"},
      {"\0\0\0\x0e\0\x03\0\0\0\0\0\x01\0\0\x7f\xff\xff\xff"s, "Metadata request of version 0"},
  };
  for (const auto& [bytes, cause] : cases) {
    Client faulty = connect();
    faulty.send(produce_request(0, batch("kept")));
    faulty.send_bytes(bytes);
    EXPECT_EQ(only_partition(faulty.receive<ProduceRequest>()).error, kNone);
    EXPECT_TRUE(faulty.is_closed());
    EXPECT_THAT(complaints().back(), HasSubstr(cause));
  }
  EXPECT_EQ(complaints().size(), cases.size());
  EXPECT_EQ(end_offset(0), std::ssize(cases));
}

TEST_F(Connections, NeitherStalledHugeRequestsNorAnnouncementsHoldUpOrdinaryOnes) {
  for (int i = 0; i < 5; ++i) {
    stall(7 * kMiB, 64 * kKiB);
    stall(2 * kMiB - 4, 63 * kKiB);
  }
  simulation_.world.run_for(1s);
  const Instant start = now();
  EXPECT_EQ(produce(0, batch("a")).error, kNone);
  EXPECT_EQ(produce(0, batch(std::string(900 * kKiB, 'x'))).error, kNone);
  EXPECT_LT(now() - start, 5s);
}

TEST_F(Connections, ARequestThatStallsLosesItsMemoryOnceOthersWaitForIt) {
  for (int i = 0; i < 2; ++i) {  // A shard has 4 MiB for connections' first large requests.
    stall(2 * kMiB - 4, 64 * kKiB);
  }
  simulation_.world.run_for(10s);
  EXPECT_THAT(complaints(), ElementsAre());

  for (int i = 0; i < 50; ++i) {
    stall(2 * kMiB - 4, 64 * kKiB);
  }
  const Instant start = now();
  EXPECT_EQ(produce(0, batch("a")).error, kNone);
  EXPECT_LT(now() - start, 500ms);
  EXPECT_EQ(produce(0, batch(std::string(900 * kKiB, 'x'))).error, kNone);
  EXPECT_LT(now() - start, 4s) << "a newcomer goes ahead of those who wait";
  EXPECT_TRUE(stalled_.front().is_closed());
  EXPECT_THAT(complaints(), testing::Contains(HasSubstr("stopped arriving")));

  const Instant proven = now();
  EXPECT_EQ(produce(0, batch(std::string(900 * kKiB, 'x'))).error, kNone);
  EXPECT_LT(now() - proven, 500ms);
}

TEST_F(Connections, AreLimitedInAllAndForEachAddress) {
  const auto admitted = [this](const Changes& limits) {
    restart(limits);
    std::deque<Client> others;
    for (const size_t before = complaints().size();
         complaints().size() == before && others.size() < 9;) {
      others.emplace_back(connect());
      simulation_.world.run_for(1s);
    }
    EXPECT_TRUE(others.back().is_closed());
    return others.size();  // With client(), and without the last.
  };
  EXPECT_EQ(admitted({{"max.connections", "5"}}), 5);
  EXPECT_THAT(complaints().back(), HasSubstr("raise max.connections"));
  EXPECT_EQ(admitted({{"max.connections.per.ip", "2"}}), 2);
  EXPECT_THAT(complaints().back(), HasSubstr("raise max.connections.per.ip"));
}

TEST_F(Connections, AreClosedWhenIdleButNotWhileTheyWaitForUs) {
  restart({{"connections.max.idle.ms", "10s"}});
  Client dribbler = connect();
  dribbler.send_bytes("\0\0\1\0\0\3"s);
  client().send(fetch_request(0, 0, 60'000));
  const Instant start = now();
  for (int second = 0; second < 8; ++second) {
    dribbler.send_bytes("x");
    simulation_.world.run_for(1s);
  }
  EXPECT_TRUE(dribbler.is_closed());
  EXPECT_THAT(now() - start, testing::AllOf(testing::Ge(9s), testing::Le(12s)));
  EXPECT_EQ(only_partition(client().receive<FetchRequest>()).error, kNone);
  EXPECT_TRUE(client().is_closed());
  EXPECT_THAT(now() - start, testing::AllOf(testing::Ge(69s), testing::Le(72s)));
  EXPECT_THAT(complaints(), ElementsAre());
}

TEST_F(Connections, ThoseThatStallAreClosedOnlyOnceMemoryIsShortAndTheOldestFirst) {
  restart({{"tail.cache.bytes", "8MiB"}});
  for (int i = 0; i < 7; ++i) {
    produce(0, batch(std::string(1000 * kKiB, 'x')));
  }
  for (int i = 0; i < 6; ++i) {  // Together they hold more than a quarter, but all the same bytes.
    stalled_.emplace_back(connect()).send(fetch_request(0, 0));
  }
  simulation_.world.run_for(10s);
  EXPECT_THAT(complaints(), ElementsAre());

  for (int i = 0; i < 700; ++i) {  // Each holds 64 KiB of a shard's 64 MiB.
    stall(i % 2 == 0 ? 60 * kKiB : 15 * kMiB, i % 2 == 0 ? 5 * kKiB : 64 * kKiB);
  }
  simulation_.world.run_for(10s);
  EXPECT_THAT(complaints().at(0),
              testing::AllOf(HasSubstr("holds 7"), HasSubstr("memory is short")));
  for (const ShardContext* const shard : simulation_.runtime.shards()) {
    EXPECT_LE(shard->buffers.used(), shard->buffers.budget() / 8 * 5 + 16 * kMiB)
        << "with one request's block";
  }
}

TEST_F(Connections, GroupsAreLimited) {
  restart({{"max.groups", "1"}});
  client().ask(FindCoordinatorRequest{.key = "g"}, 1);
  OffsetCommitRequest other = commit_request(1);
  other.group = "other";
  EXPECT_EQ(only_partition(client().ask(commit_request(1))).error, kNone);
  EXPECT_EQ(only_partition(client().ask(other)).error, kGroupMaxSizeReached);
  EXPECT_THAT(complaints(), ElementsAre(HasSubstr("raise max.groups")));

  DeleteGroupsRequest deletion;
  deletion.groups.add() = "g";
  EXPECT_EQ(client().ask(deletion).groups[0].error, kNone);
  EXPECT_EQ(only_partition(client().ask(other)).error, kNone);
}

TEST_F(Connections, ThoseBeyondTheDescriptorLimitAreClosedUntilOneLeaves) {
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit seventeen_connections{.rlim_cur = 144, .rlim_max = usual.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &seventeen_connections), 0);
  restart();
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &usual), 0);

  std::deque<Client> others;
  while (others.size() < 16) {
    EXPECT_EQ(others.emplace_back(connect()).ask(ApiVersionsRequest{}).error, kNone);
  }
  EXPECT_TRUE(connect().is_closed());
  EXPECT_TRUE(connect().is_closed());
  EXPECT_THAT(complaints(), ElementsAre(HasSubstr("ulimit -n"), HasSubstr("ulimit -n")));
  others.front().close();
  simulation_.world.run_for(1s);
  EXPECT_EQ(connect().ask(ApiVersionsRequest{}).error, kNone);
}

TEST_F(Connections, AClientThatLeavesTakesItsWaitingFetchWithIt) {
  client().close();
  simulation_.world.run_for(1s);
  const BufferPool& buffers = simulation_.runtime.shard(1).buffers;
  const size_t idle = buffers.used();
  Client leaver = connect();
  leaver.send(fetch_request(0, 0, 600'000));
  simulation_.world.run_for(1s);
  EXPECT_GT(buffers.used(), idle);
  leaver.close();
  simulation_.world.run_for(1s);
  EXPECT_EQ(buffers.used(), idle);
  EXPECT_THAT(complaints(), ElementsAre());
}

TEST_F(Connections, StoppingAnswersWaitingFetchesAtOnce) {
  client().send(fetch_request(0, 0, 60'000));
  client().send(fetch_request(1, 0, 60'000));
  simulation_.world.run_for(1s);
  const Instant start = now();
  stop();
  EXPECT_LT(now() - start, ShardServer::kStopGrace);
  EXPECT_EQ(only_partition(client().receive<FetchRequest>()).error, kNone);
  EXPECT_EQ(only_partition(client().receive<FetchRequest>()).error, kNone);
  EXPECT_TRUE(client().is_closed());
}

TEST_F(Connections, AClientThatNeverReadsHoldsUpNeitherOthersNorTheStop) {
  produce(0, batch(std::string(500 * kKiB, 'x')));
  Client deaf = connect();
  for (int i = 0; i < 10; ++i) {
    deaf.send(fetch_request(0, 0));
  }
  simulation_.world.run_for(1s);
  EXPECT_LT(simulation_.runtime.total(&Metrics::read_memory_bytes), 600 * kKiB) << "one loan";
  EXPECT_EQ(produce(0, batch("a")).base_offset, 1);
  const Instant start = now();
  stop();
  EXPECT_LT(now() - start, ShardServer::kStopGrace + 1s);
}

TEST_F(Connections, AreToldAnAddressThatTheyCanDial) {
  const auto advertised = [this] {
    const MetadataResponse::Broker node = client().ask(MetadataRequest{}).brokers[0];
    return Endpoint{std::string(node.host), static_cast<uint16_t>(node.port)}.text();
  };
  EXPECT_EQ(advertised(), broker_->endpoint().text());
  restart({{"listeners", "PLAINTEXT://0.0.0.0:7000"}});
  EXPECT_EQ(advertised(), "127.0.0.1:7000");
  restart({{"advertised.listeners", "PLAINTEXT://log.example:7001"}});
  EXPECT_EQ(advertised(), "log.example:7001");
}

TEST_F(Connections, APortInUseStopsTheStart) {
  ASSERT_THAT(settings_.set("listeners", "PLAINTEXT://" + broker_->endpoint().text()), IsOk());
  sim::SimRuntime& runtime = simulation_.runtime;
  EXPECT_THAT(runtime.block_on(Broker::start(runtime.shards(), *engine_, settings_)),
              FailsWith(ErrorCode::kBusy, "choose another with --listen"));
}

}  // namespace
}  // namespace millrace
