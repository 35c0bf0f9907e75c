#include "broker/server/shard_server.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace millrace {
namespace {

constexpr std::chrono::seconds kProgressCheckInterval{1};

// As parts of the shard's memory budget.
constexpr size_t kFetchSessionsDivisor = 8;
constexpr size_t kHoardedDivisor = 4;

}  // namespace

ShardServer::ShardServer(Session pattern)
    : session_(std::move(pattern)),
      commons_(session_.shard, session_.settings),
      fetch_sessions_{.bytes_left = session_.shard.buffers.budget() / kFetchSessionsDivisor},
      greeter_(session_.shard, session_.settings),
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
  Result<std::string> principal = co_await greeter_.greet(socket, door);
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
    greeter_.check_progress(now);
    for (Connection& connection : connections_) {
      connection.check_progress(now);
    }
    evict_hoarders();
  }
}

// Many may hold the same records, so their sum alone is no sign that memory is short. Those that
// have been quiet for longest go first. A consumer then fetches again, and is served from files.
void ShardServer::evict_hoarders() {
  struct Hoarder {
    Instant since;
    size_t bytes;
    Connection* connection;
  };
  std::vector<Hoarder> hoarders;
  size_t hoarded = 0;
  size_t used = session_.shard.buffers.used();
  for (Connection& connection : connections_) {
    if (const auto [since, pooled, heap] = connection.hoard(); pooled + heap > 0) {
      hoarders.push_back({since, pooled + heap, &connection});
      hoarded += pooled + heap;
      used += heap;
    }
  }
  const size_t budget = session_.shard.buffers.budget();
  const auto cache_bytes = static_cast<size_t>(session_.settings.number(Setting::kTailCacheBytes));
  if (used <= std::min(budget / 2 + cache_bytes, budget)) {
    return;
  }
  std::ranges::sort(hoarders, {}, &Hoarder::since);
  for (auto next = hoarders.begin(); hoarded > budget / kHoardedDivisor; hoarded -= next++->bytes) {
    next->connection->evict(
        make_error(ErrorCode::kTimedOut,
                   "it holds {} bytes of unread replies and unfinished requests, and memory is "
                   "short; check the client and the network, or raise --memory",
                   next->bytes));
  }
}

Task<> ShardServer::stop() {
  stopping_ = true;
  greeter_.dismiss_all();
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
