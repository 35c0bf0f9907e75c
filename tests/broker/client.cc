#include "tests/broker/client.h"

#include <stdexcept>

namespace millrace {
namespace {

Task<> shut_down(Socket& socket) {
  socket.shutdown();
  co_return;
}

}  // namespace

Client::Client(sim::SimRuntime& runtime, const Endpoint& broker)
    : runtime_(runtime),
      socket_(runtime.block_on(runtime.shard().network.connect(broker)).value()) {}

void Client::send_bytes(std::string_view bytes) {
  const std::array<Bytes, 1> parts{as_bytes(bytes)};
  EXPECT_TRUE(runtime_.block_on(socket_->send(parts, false)));
}

void Client::close() {
  runtime_.block_on(shut_down(*socket_));
}

std::string Client::read(size_t count) {
  std::string bytes(count, '\0');
  size_t filled = 0;
  while (filled < count) {
    const MutableBytes room = std::as_writable_bytes(std::span(bytes)).subspan(filled);
    const size_t received = runtime_.block_on(socket_->receive(room)).value_or(0);
    if (received == 0) {
      break;
    }
    filled += received;
  }
  bytes.resize(filled);
  return bytes;
}

MutableBytes Client::next_frame() {
  const std::string prefix = read(protocol::kLengthPrefixBytes);
  if (prefix.size() < protocol::kLengthPrefixBytes) {
    throw std::runtime_error("the broker closed the connection instead of replying");
  }
  frames_.push_back(read(load_big_endian<uint32_t>(as_bytes(prefix).data())));
  return std::as_writable_bytes(std::span(frames_.back()));
}

void Client::check_reply(const Result<int32_t>& correlation_id) {
  if (!correlation_id) {
    throw std::runtime_error("the reply is malformed: " + correlation_id.error().message);
  }
  EXPECT_EQ(*correlation_id, ++last_answered_);
}

}  // namespace millrace
