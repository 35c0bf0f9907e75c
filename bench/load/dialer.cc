#include "bench/load/dialer.h"

#include <algorithm>

#include "core/io/interruption.h"
#include "net/tls/tls_socket.h"

namespace millrace::bench {
namespace {

constexpr Duration kWatchInterval = std::chrono::milliseconds(100);

/// Whoever has pressed Ctrl-C should not have to sit out a stalled broker.
constexpr Duration kInterruptedTimeout = std::chrono::seconds(2);

}  // namespace

Task<> Dialer::start() {
  gate_.spawn(watch());
  co_return;
}

Task<> Dialer::stop() {
  MR_ASSERT(connections_.empty());
  stopping_ = true;
  stopped_.notify();
  co_await gate_.drain();
}

Task<Result<std::unique_ptr<Connection>>> Dialer::connect(Endpoint broker) {
  auto socket = co_await shard_.network.connect(broker);
  MR_CO_TRY(socket);
  TlsSocket* const tls = security_.tls ? &TlsSocket::wrap(shard_, *socket) : nullptr;
  auto connection = std::make_unique<Connection>(std::move(*socket), broker, shard_.clock);
  connections_.push_back(*connection);
  if (tls != nullptr) {
    MR_CO_TRY(co_await connection->watch(tls->handshake(*security_.tls, broker.host)));
  }
  if (uses_sasl(security_.protocol)) {
    MR_CO_TRY(co_await log_in(shard_, *connection, security_));
  }
  co_return std::move(connection);
}

Task<Result<std::unique_ptr<Connection>>> Dialer::connect_to_any(
    const std::vector<Endpoint>& brokers) {
  std::string reason;
  for (const Endpoint& broker : brokers) {
    auto connection = co_await connect(broker);
    if (connection || connection.error().code == ErrorCode::kPermissionDenied) {
      co_return std::move(connection);
    }
    reason = connection.error().message;
  }
  co_return make_error(ErrorCode::kClosed, "{}; check that the broker runs there", reason);
}

int32_t Dialer::timeout_ms() const {
  return static_cast<int32_t>(
      std::min<int64_t>(timeout_ / std::chrono::milliseconds(1), INT32_MAX));
}

Task<> Dialer::watch() {
  while (!stopping_) {
    const Duration timeout = interrupted() ? std::min(timeout_, kInterruptedTimeout) : timeout_;
    IntrusiveList<Connection> unchecked;
    unchecked.take_all(connections_);
    while (!unchecked.empty()) {
      unchecked.front().enforce(timeout);
      connections_.push_back(unchecked.front());
    }
    const Instant next = shard_.clock.now() + kWatchInterval;
    co_await stopped_.wait_until(next);
  }
}

}  // namespace millrace::bench
