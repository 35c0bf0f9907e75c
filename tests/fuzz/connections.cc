// The bytes of one connection, into the real broker and engine in the simulator. Each input gets a
// new broker on the same files, so that a finding needs no other input.

#include <array>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "broker/protocol/frames.h"
#include "broker/server/broker.h"
#include "core/runtime/gate.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/message_codecs.h"
#include "tests/fuzz/targets.h"

namespace millrace::fuzz {
namespace {

// The flags of the first byte.
constexpr uint8_t kToSaslListener = 1;
constexpr uint8_t kUnframed = 2;  ///< The rest is the stream. Otherwise each piece is a request.

constexpr size_t kCorrelationIdAt = 4;
constexpr size_t kRequestsMax = 32;

Settings broker_settings() {
  constexpr std::pair<std::string_view, std::string_view> kValues[] = {
      {"log.dirs", "/data"},
      {"listeners", "PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0"},
      {"sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512"},
      {"sasl.jaas.config", R"(PlainLoginModule required user_admin="secret";)"},
      {"super.users", "User:admin"},
      {"connection.failed.authentication.delay.ms", "1"},
      {"group.initial.rebalance.delay.ms", "0"},
      // These keep an input cheap.
      {"journal.bytes", "1m"},
      {"max.decompressed.message.bytes", "1m"},
      {"max.partitions", "8"},
      {"offsets.topic.num.partitions", "1"},
      {"socket.request.max.bytes", "2m"},
  };
  Settings settings;
  for (const auto& [name, value] : kValues) {
    MR_ASSERT(settings.set(name, value));
  }
  return settings;
}

Task<> send_stream(Socket& socket, std::string_view stream) {
  const std::array parts{as_bytes(stream)};
  // The broker may hang up at any point.
  [[maybe_unused]] const Result<void> sent = co_await socket.send(parts, false);
}

Task<> receive_stream(Socket& socket, std::string& stream) {
  ExactBytes room(kBlockBytes);
  while (true) {
    const Result<size_t> count = co_await socket.receive(room);
    if (count.value_or(0) == 0) {
      co_return;
    }
    stream += as_text(room).substr(0, *count);
  }
}

/// Yields what the broker sent before the client lost patience.
Task<std::string> converse(ShardContext& client, Endpoint broker, std::string_view stream) {
  constexpr Duration kPatience = std::chrono::milliseconds(500);
  const auto socket = co_await client.network.connect(broker);
  MR_ASSERT(socket);
  std::string replies;
  Gate gate(client.scheduler);
  gate.spawn(receive_stream(**socket, replies));
  if (!stream.empty()) {
    gate.spawn(send_stream(**socket, stream));
  }
  co_await client.scheduler.sleep_for(kPatience);
  (*socket)->shutdown();
  co_await gate.drain();
  co_return replies;
}

/// Starts a broker, makes one connection, and stops it. Yields the replies.
std::string serve_one(sim::Simulation& node, size_t listener, std::string_view stream) {
  static const Settings settings = broker_settings();
  sim::SimRuntime& runtime = node.runtime;
  const auto engine = runtime.block_on(Engine::open(runtime.shards(), settings)).value();
  auto broker = runtime.block_on(Broker::start(runtime.shards(), *engine, settings)).value();

  sim::Filesystem no_files;
  sim::SimRuntime client(node.world, no_files);
  std::string replies =
      client.block_on(converse(client.shard(), broker->doors()[listener]->bound, stream));

  runtime.block_on(broker->stop());
  broker.reset();
  MR_ASSERT(runtime.block_on(engine->close()));
  return replies;
}

/// Those of a node that has the topic "t", of two partitions.
sim::Filesystem first_files() {
  protocol::CreateTopicsRequest request{.timeout_ms = 1000};
  request.topics.add() = {.name = "t", .partition_count = 2};
  protocol::Writer writer;
  protocol::write_request(writer, 0, 0, "", request);
  sim::Simulation node;
  serve_one(node, 0, as_text(writer.bytes()));
  MR_ASSERT(node.files.exists("/data/t-1"));
  return std::move(node.files);
}

void mend_produced_batches(MutableBytes frame) {
  protocol::Reader reader(frame);
  const auto header = protocol::read_request_header(reader);
  protocol::ProduceRequest request;
  if (header && header->api_key == protocol::ProduceRequest::kApi.key &&
      protocol::read_request(reader, header->version, request)) {
    for (const auto& topic : request.topics) {
      for (const auto& partition : topic.partitions) {
        mend_batch(partition.records.bytes);
      }
    }
  }
}

/// Replies come in the order of the requests, and each is just what its type and version call for.
void check_replies(std::span<const ExactBytes> requests, std::string_view stream) {
  BinaryReader replies(as_bytes(stream));
  for (size_t earliest = 0;;) {
    ExactBytes reply = exact_copy(as_bytes(replies.get_text()));
    if (!replies.ok()) {
      return;
    }
    const size_t number = Input(reply).number<uint32_t>();
    MR_ASSERT(number >= earliest && number < requests.size());
    earliest = number + 1;

    Input request(requests[number]);
    const MessageCodec* const codec = find_message_codec(request.number<int16_t>());
    MR_ASSERT(codec != nullptr);
    auto version = request.number<int16_t>();
    if (!codec->api.has(version)) {
      MR_ASSERT(codec->api.key == protocol::ApiVersionsRequest::kApi.key);
      version = 0;
    }
    MR_ASSERT(codec->response(reply, version) == reply);
  }
}

}  // namespace

void fuzz_connections(Bytes bytes) {
  static const sim::Filesystem files = first_files();
  Input input(bytes);
  const uint8_t flags = input.byte();
  // A login may use bare tokens, which have no correlation id.
  const bool is_checked = (flags & (kToSaslListener | kUnframed)) == 0;

  std::string stream((flags & kUnframed) != 0 ? as_text(input.rest()) : "");
  std::vector<ExactBytes> requests;
  for (uint32_t number = 0; number < kRequestsMax && !input.empty(); ++number) {
    ExactBytes& request = requests.emplace_back(input.piece());
    if (is_checked && request.size() >= kCorrelationIdAt + sizeof(number)) {
      store_big_endian(&request[kCorrelationIdAt], number);
    }
    mend_produced_batches(request);
    append_framed(stream, request);
  }

  sim::Simulation node(2, {}, files.crash_image(sim::Crash::kProcessKilled, 1));
  const std::string replies = serve_one(node, flags & kToSaslListener, stream);
  if (is_checked) {
    check_replies(requests, replies);
  }
}

}  // namespace millrace::fuzz
