#include "core/io/network.h"

#include <climits>
#include <vector>

#include "core/runtime/gate.h"
#include "tests/support/any_runtime.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;

/// More than the kernel buffers for one connection.
constexpr size_t kFloodBytes = 24 * kMiB;

using AnyNetwork = AnyRuntime;
RUN_ON_EVERY_RUNTIME(AnyNetwork, "DepthOne");

Task<std::unique_ptr<Listener>> listen_on_loopback(ShardContext& shard) {
  const Endpoint any_port{"127.0.0.1", 0};
  auto listener = co_await shard.network.listen(any_port, 16);
  co_return std::move(listener).value();
}

struct Connection {
  std::unique_ptr<Socket> client;
  std::unique_ptr<Socket> server;
};

Task<Connection> connect_to_self(ShardContext& shard) {
  const auto listener = co_await listen_on_loopback(shard);
  const Endpoint address = listener->local();
  auto client = co_await shard.network.connect(address);
  const auto accepted = co_await listener->accept();
  Connection connection{std::move(client).value(), shard.network.adopt(accepted.value())};
  co_return connection;
}

Task<Result<void>> send_text(Socket& socket, const std::string& text, bool more = false) {
  const std::array parts{as_bytes(text)};
  co_return co_await socket.send(parts, more);
}

/// Pauses now and then, so that the sender finds the buffers full.
Task<> receive_to_end(ShardContext& shard, Socket& socket, std::string& received) {
  const Buffer buffer = shard.buffers.allocate(64 * kKiB);
  const MutableBytes into = buffer.bytes();
  for (int round = 0;; ++round) {
    if (round % 32 == 0) {
      co_await shard.scheduler.sleep_for(2ms);
    }
    const auto count = co_await socket.receive(into);
    CO_ASSERT_OK(count);
    if (*count == 0) {
      co_return;
    }
    received += as_text(into.first(*count));
  }
}

template <class T>
Task<> expect_closed(Task<Result<T>> operation) {
  CO_EXPECT_THAT(co_await operation, FailsWith(ErrorCode::kClosed));
}

/// Writes a file on `owner`, and opens it there for splicing.
Task<std::unique_ptr<File>> make_file(ShardContext& owner, std::string path, std::string bytes) {
  const OpenOptions options{.mode = OpenMode::kCreate};
  auto file = co_await owner.disk.open(path, options);
  const std::array parts{as_bytes(bytes)};
  CO_EXPECT_OK(co_await file.value()->write_at(0, parts, Sync::kNo));
  co_return std::move(*file);
}

Task<> close_file(std::unique_ptr<File>& file) {
  file.reset();
  co_return;
}

CO_TEST_P(AnyNetwork, BothEndsAgreeOnTheAddresses) {
  const Connection connection = co_await connect_to_self(shard);
  EXPECT_EQ(connection.client->peer(), connection.server->local());
  EXPECT_EQ(connection.server->peer(), connection.client->local());
  EXPECT_EQ(connection.server->local().host, "127.0.0.1");
  EXPECT_NE(connection.server->local().port, connection.client->local().port);
}

CO_TEST_P(AnyNetwork, APortIsTakenUntilItsListenerGoes) {
  auto listener = co_await listen_on_loopback(shard);
  const Endpoint address = listener->local();
  CO_EXPECT_THAT(co_await shard.network.listen(address, 1),
                 FailsWith(ErrorCode::kBusy, address.text()));
  listener.reset();
  CO_EXPECT_THAT(co_await shard.network.connect(address),
                 FailsWith(ErrorCode::kClosed, address.text()));
  CO_EXPECT_OK(co_await shard.network.listen(address, 1));
}

CO_TEST_P(AnyNetwork, ShutdownEndsAnAcceptInFlightAndLaterOnes) {
  const auto listener = co_await listen_on_loopback(shard);
  Gate gate(shard.scheduler);
  gate.spawn(expect_closed(listener->accept()));
  co_await shard.scheduler.sleep_for(5ms);
  listener->shutdown();
  co_await gate.drain();
  CO_EXPECT_THAT(co_await listener->accept(), FailsWith(ErrorCode::kClosed));
}

Task<> greet(ShardContext& shard, Accepted connection) {
  const auto socket = shard.network.adopt(connection);
  const std::string first = "from shard ";
  const std::string second = std::to_string(shard.id.value);
  CO_EXPECT_OK(co_await send_text(*socket, first, true));
  CO_EXPECT_OK(co_await send_text(*socket, second));
}

CO_TEST_P(AnyNetwork, AnotherShardCanAdoptAConnection) {
  const auto listener = co_await listen_on_loopback(shard);
  const Endpoint address = listener->local();
  const auto client = co_await shard.network.connect(address);
  CO_ASSERT_OK(client);
  const auto accepted = co_await listener->accept();
  ShardContext& other = test.shard(2);
  auto greeting = greet(other, accepted.value());
  co_await shard.mailbox.run_on(other.id, std::move(greeting));
  std::string received;
  co_await receive_to_end(shard, **client, received);
  EXPECT_EQ(received, "from shard 2");
}

Task<> receive_adopted(ShardContext& shard, Accepted connection, std::string& received) {
  const auto socket = shard.network.adopt(connection);
  co_await receive_to_end(shard, *socket, received);
}

CO_TEST_P(AnyNetwork, AReleasedConnectionKeepsWhatItHasYetToReceive) {
  Connection connection = co_await connect_to_self(shard);
  const std::string sent = "abc";
  CO_EXPECT_OK(co_await send_text(*connection.client, sent));
  std::array<std::byte, 1> first{};
  CO_EXPECT_THAT(co_await connection.server->receive(first), IsOkAnd(1));
  const Accepted released = connection.server->release();
  connection.server.reset();
  CO_EXPECT_OK(co_await send_text(*connection.client, sent));
  connection.client->shutdown();

  std::string received;
  auto receiving = receive_adopted(test.shard(1), released, received);
  co_await shard.mailbox.run_on(ShardId{1}, std::move(receiving));
  EXPECT_EQ(received, "bcabc");
}

Task<> count_given_up(Dialer& dialer, Endpoint address, size_t& given_up) {
  const auto socket = co_await dialer.connect(address);
  if (!socket) {
    EXPECT_THAT(socket, FailsWith(ErrorCode::kClosed, "gave up"));
    ++given_up;
  }
}

CO_TEST_P(AnyNetwork, ShutdownEndsAConnectInFlightAndLaterOnes) {
  const Endpoint any_port{"127.0.0.1", 0};
  const auto listener = co_await shard.network.listen(any_port, 1);
  const Endpoint address = listener.value()->local();
  std::array<std::unique_ptr<Dialer>, 8> dialers;
  size_t given_up = 0;
  Gate gate(shard.scheduler);
  for (auto& dialer : dialers) {
    dialer = shard.network.dialer();
    gate.spawn(count_given_up(*dialer, address, given_up));
  }
  // Linux ignores those that overflow the backlog. The simulator's never does overflow.
  if (AnyNetwork::GetParam() != "Simulated") {
    co_await shard.scheduler.sleep_for(50ms);
  }
  for (const auto& dialer : dialers) {
    dialer->shutdown();
  }
  co_await gate.drain();
  EXPECT_GT(given_up, 0);
  CO_EXPECT_THAT(co_await dialers[0]->connect(address), FailsWith(ErrorCode::kClosed));
}

CO_TEST_P(AnyNetwork, ASendTakesAnyNumberOfPartsAndWaitsForASlowReader) {
  sim::SeededRandom random(1);
  const std::string sent = random.bytes(8 * kMiB);
  std::vector<Bytes> parts;
  for (Bytes rest = as_bytes(sent); !rest.empty(); rest = rest.subspan(parts.back().size())) {
    parts.push_back(rest.first(std::min(rest.size(), random.one_in(9) ? 0 : random.below(5000))));
  }
  EXPECT_GT(parts.size(), 2 * IOV_MAX);

  const Connection connection = co_await connect_to_self(shard);
  std::string received;
  Gate gate(shard.scheduler);
  gate.spawn(receive_to_end(shard, *connection.client, received));
  CO_EXPECT_OK(co_await connection.server->send(parts, false));
  connection.server->shutdown();
  co_await gate.drain();
  EXPECT_TRUE(received == sent);
}

CO_TEST_P(AnyNetwork, ALargeRangeOfAnotherShardsFileReachesASlowReader) {
  const std::string stored = sim::SeededRandom(1).bytes(9 * kMiB);
  ShardContext& owner = test.shard(1);
  auto making = make_file(owner, test.path("a"), stored);
  auto file = co_await shard.mailbox.run_on(owner.id, std::move(making));

  const Connection connection = co_await connect_to_self(shard);
  std::string received;
  Gate gate(shard.scheduler);
  gate.spawn(receive_to_end(shard, *connection.client, received));
  const std::string header = "header";
  constexpr size_t kLength = 8 * kMiB + 77;
  CO_EXPECT_OK(co_await send_text(*connection.server, header, true));
  CO_EXPECT_OK(co_await connection.server->send_file(*file, 123, kLength));
  CO_EXPECT_OK(co_await connection.server->send_file(*file, 0, 1));
  connection.server->shutdown();
  co_await gate.drain();
  EXPECT_TRUE(received == header + stored.substr(123, kLength) + stored[0]);
  EXPECT_EQ(shard.metrics.read_splice_bytes.value(), kLength + 1);
  EXPECT_EQ(owner.metrics.read_splice_bytes.value(), 0);

  auto closing = close_file(file);
  co_await shard.mailbox.run_on(owner.id, std::move(closing));
}

CO_TEST_P(AnyNetwork, SendingBeyondTheEndOfAFileFails) {
  const std::string path = test.path("a");
  const std::string stored = "abc";
  const auto file = co_await make_file(shard, path, stored);
  const Connection connection = co_await connect_to_self(shard);
  CO_EXPECT_THAT(co_await connection.server->send_file(*file, 1, 3),
                 FailsWith(ErrorCode::kIo, path));
}

CO_TEST_P(AnyNetwork, ShutdownEndsAReceiveAndASendInFlight) {
  const Connection connection = co_await connect_to_self(shard);
  const std::string flood(kFloodBytes, 'x');
  std::string received;
  Gate gate(shard.scheduler);
  gate.spawn(receive_to_end(shard, *connection.server, received));
  gate.spawn(expect_closed(send_text(*connection.server, flood)));
  co_await shard.scheduler.sleep_for(20ms);
  EXPECT_EQ(gate.running(), 2);
  connection.server->shutdown();
  co_await gate.drain();
  EXPECT_EQ(received, "");
}

CO_TEST_P(AnyNetwork, AnInterruptedSpliceLeavesNoBytesForTheNextOne) {
  const std::string path = test.path("a");
  const std::string stored = "start" + std::string(kFloodBytes, 'x');
  const auto file = co_await make_file(shard, path, stored);
  Gate gate(shard.scheduler);
  for (const bool peer_leaves : std::array{false, true}) {
    Connection stalled = co_await connect_to_self(shard);
    gate.spawn(expect_closed(stalled.server->send_file(*file, 0, kFloodBytes)));
    co_await shard.scheduler.sleep_for(20ms);
    if (peer_leaves) {
      stalled.client.reset();
    } else {
      stalled.server->shutdown();
    }
    co_await gate.drain();
  }

  const Connection connection = co_await connect_to_self(shard);
  CO_EXPECT_OK(co_await connection.server->send_file(*file, 0, 5));
  connection.server->shutdown();
  std::string received;
  co_await receive_to_end(shard, *connection.client, received);
  EXPECT_EQ(received, "start");
}

CO_TEST_P(AnyNetwork, SendingToAPeerThatHasGoneFails) {
  Connection connection = co_await connect_to_self(shard);
  connection.client.reset();
  const std::string flood(kFloodBytes, 'x');
  CO_EXPECT_THAT(co_await send_text(*connection.server, flood), FailsWith(ErrorCode::kClosed));
}

}  // namespace
}  // namespace millrace
