#include "broker/server/shard_server.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "broker/server/login.h"
#include "net/tls/tls_socket.h"

namespace millrace {
namespace {

constexpr std::chrono::seconds kProgressCheckInterval{1};

// As parts of the shard's memory budget.
constexpr size_t kFetchSessionsDivisor = 8;
constexpr size_t kHoardedDivisor = 4;

/// `tls` is null, or the socket.
Task<Result<std::string>> identify(ShardContext& shard, Socket& socket, TlsSocket* tls,
                                   const Door& door) {
  std::string name;
  if (tls != nullptr) {
    MR_CO_TRY(co_await tls->handshake(*door.tls, name));
    name = tls->session().peer_subject();
  }
  if (uses_sasl(door.protocol)) {
    Result<std::string> user = co_await log_in(shard, socket, door);
    MR_CO_TRY(user);
    name = std::move(*user);
  }
  co_return "User:" + (name.empty() ? "ANONYMOUS" : name);
}

}  // namespace

ShardServer::ShardServer(Session pattern)
    : session_(std::move(pattern)),
      commons_(session_.shard, session_.settings),
      fetch_sessions_{.bytes_left = session_.shard.buffers.budget() / kFetchSessionsDivisor},
      emptied_(session_.shard.scheduler),
      watching_(session_.shard.scheduler) {}

Task<> ShardServer::serve(Accepted accepted, Door& door) {
  ShardContext& shard = session_.shard;
  DoorCounters& counters = door.counters[shard.id.value];
  counters.connections.add(1);
  ++open_count_;
  if (watching_.running() == 0) {
    watching_.spawn(watch_progress());
  }

  std::unique_ptr<Socket> socket = shard.network.adopt(accepted);
  Result<std::string> principal = co_await greet(socket, door);
  if (principal && !stopping_) {
    const Task<> conversing = converse(std::move(socket), door, std::move(*principal));
    co_await conversing;
  } else if (!stopping_ && principal.error().code != ErrorCode::kClosed) {
    counters.failed_handshakes.add(1);
    shard.logger.warn("Refused the connection from {} to {}: {}", socket->peer().text(), door.name,
                      principal.error().message);
  }
  socket.reset();

  counters.connections.set(counters.connections.value() - 1);
  if (--open_count_ == 0) {
    emptied_.notify();
  }
}

Task<Result<std::string>> ShardServer::greet(std::unique_ptr<Socket>& socket, const Door& door) {
  ShardContext& shard = session_.shard;
  TlsSocket* const tls = door.tls ? &TlsSocket::wrap(shard, socket) : nullptr;
  const Instant deadline =
      shard.clock.now() + session_.settings.milliseconds(Setting::kHandshakeTimeoutMs);
  const auto newcomer = newcomers_.insert(newcomers_.end(), {socket.get(), deadline});
  Result<std::string> principal = co_await identify(shard, *socket, tls, door);
  if (newcomer->is_overdue) {
    principal = make_error(ErrorCode::kTimedOut,
                           "it did not get through {} within connections.handshake.timeout.ms",
                           name_of(door.protocol));
  }
  newcomers_.erase(newcomer);
  co_return principal;
}

Task<> ShardServer::converse(std::unique_ptr<Socket> socket, Door& door, std::string principal) {
  FetchSession fetch_session(fetch_sessions_);
  Session session = session_;
  session.listener = door.name;
  session.advertised = door.advertised;
  session.peer_host = socket->peer().host;
  session.principal = std::move(principal);
  session.fetch_session = &fetch_session;
  if (session.advertised.host.empty()) {
    session.advertised.host = socket->local().host;
  }
  const auto connection = connections_.emplace(connections_.end(), std::move(socket),
                                               std::move(session), commons_, door);
  co_await connection->run();
  co_await fetch_session.close(session_.port);
  connections_.erase(connection);
}

// One slow timer for the shard, so that a request costs none.
Task<> ShardServer::watch_progress() {
  while (open_count_ > 0) {
    const Instant next_check = session_.shard.clock.now() + kProgressCheckInterval;
    co_await emptied_.wait_until(next_check);
    const Instant now = session_.shard.clock.now();
    for (auto next = newcomers_.begin(); next != newcomers_.end() && next->deadline <= now;
         ++next) {
      next->is_overdue = true;
      next->socket->shutdown();
    }
    for (Connection& connection : connections_) {
      connection.check_progress(now);
    }
    evict_hoarders();
  }
}

// The largest go first. A consumer then fetches again, and finds its records in the files.
void ShardServer::evict_hoarders() {
  std::vector<std::pair<size_t, Connection*>> hoarders;
  size_t total = 0;
  for (Connection& connection : connections_) {
    if (const size_t bytes = connection.hoarded_bytes(); bytes > 0) {
      hoarders.emplace_back(bytes, &connection);
      total += bytes;
    }
  }
  const size_t limit = session_.shard.buffers.budget() / kHoardedDivisor;
  std::ranges::sort(hoarders, std::greater(), [](const auto& hoarder) { return hoarder.first; });
  for (auto next = hoarders.begin(); total > limit; total -= next++->first) {
    next->second->evict(make_error(ErrorCode::kTimedOut,
                                   "its unread replies hold {} bytes, and a shard allows {} for "
                                   "all such; have it fetch less at a time, or raise --memory",
                                   next->first, limit));
  }
}

Task<> ShardServer::stop() {
  stopping_ = true;
  for (const Newcomer& newcomer : newcomers_) {
    newcomer.socket->shutdown();
  }
  for (Connection& connection : connections_) {
    connection.close_when_answered();
  }
  if (open_count_ > 0) {
    const Instant deadline = session_.shard.clock.now() + kStopGrace;
    co_await emptied_.wait_until(deadline);
  }
  for (Connection& connection : connections_) {
    connection.abort();
  }
  co_await watching_.drain();
  commons_.exchanges.clear();
}

}  // namespace millrace
