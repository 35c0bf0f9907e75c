#include "engine/metadata/zookeeper/zoo_connection.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

namespace millrace {
namespace {

// The client waits 3 s to send its farewell and 1.5 s for the answer. Only a name server can hold
// it up for longer.
constexpr std::chrono::seconds kZooClosePatience{5};

bool is_servers_answer(int status) {
  return status == ZOK || (status < ZAPIERROR && status != ZCLOSING);
}

}  // namespace

ZooConnection::ZooConnection(ShardContext& shard, const std::vector<HostPort>& servers,
                             Duration timeout, ZooAccess access)
    : shard_(shard),
      timeout_(timeout),
      access_(std::move(access)),
      receiving_(shard.scheduler),
      state_changed_(shard.scheduler),
      room_(shard.scheduler) {
  for (const auto& [host, port] : servers) {
    const bool is_first = servers_.empty();
    name_ += (is_first ? "ZooKeeper at " : ",") + Endpoint{host, port}.text();
    servers_ += fmt::format("{}{}:{}", is_first ? "" : ",", host, port);
  }
}

Task<Result<void>> ZooConnection::open(Instant deadline) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0) {
    const int cause = errno;
    co_return system_error(cause, "cannot connect to " + name_);
  }
  doorbell_ = shard_.network.adopt(Accepted{ends[0]});
  try {
    client_ = ZooClient::start(servers_, timeout_, access_, ends[1]);
  } catch (const std::system_error&) {
    ::close(ends[1]);
    co_return thread_error();
  }
  receiving_.spawn(receive_events());
  while (handle_ == nullptr && !is_over_ && now() < deadline) {
    co_await state_changed_.wait_until(deadline);
  }
  if (handle_ != nullptr) {
    co_return Result<void>{};
  }
  if (is_unresolved_) {
    co_return make_error(ErrorCode::kUnavailable,
                         "{} is out of reach: no name there can be resolved; check its address",
                         name_);
  }
  co_return error(ZCONNECTIONLOSS, "");
}

Task<> ZooConnection::close() {
  end();
  if (!client_) {
    co_return;
  }
  client_->stop();
  // Without a session there is no farewell to wait for.
  const Instant deadline = handle_ == nullptr ? now() : now() + kZooClosePatience;
  while (receiving_.running() > 0 && now() < deadline) {
    co_await state_changed_.wait_until(deadline);
  }
  doorbell_->shutdown();
  co_await receiving_.drain();
}

Task<ZooConnection::Call> ZooConnection::send(ZooRequest request, Instant began) {
  const Call call = std::make_shared<Exchange>(std::move(request), shard_.scheduler, began);
  while (in_flight_.size() >= kRequestsInFlightMax && now() < deadline_of(*call)) {
    co_await room_.wait_until(deadline_of(*call));
  }
  if (is_over_) {
    call->status = ZCLOSING;
  } else if (now() >= deadline_of(*call)) {
    call->status = ZOPERATIONTIMEOUT;
  } else if (const int status = client_->submit(handle_, call); status != ZOK) {
    call->status = status;
  } else {
    in_flight_.emplace(call.get(), call);
  }
  co_return call;
}

Task<int> ZooConnection::reply(Call call) {
  while (!call->status && now() < deadline_of(*call)) {
    co_await call->settled.wait_until(deadline_of(*call));
  }
  co_return call->status.value_or(ZOPERATIONTIMEOUT);
}

Task<std::optional<ZooConnection::News>> ZooConnection::news() {
  while (!is_over_ && news_.fired.empty() && !news_.reconnected) {
    co_await state_changed_.wait();
  }
  if (is_over_) {
    co_return std::nullopt;
  }
  co_return std::exchange(news_, {});
}

void ZooConnection::fire(Watch watch) {
  news_.fired.insert(std::move(watch));
  state_changed_.notify();
}

Error ZooConnection::error(int status, const std::string& path) const {
  switch (status) {
    case ZCLOSING:
    case ZSESSIONEXPIRED:
    case ZINVALIDSTATE:
    case ZAUTHFAILED:
      return make_error(ErrorCode::kClosed, "the session with {} is over", name_);
    case ZCONNECTIONLOSS:
    case ZOPERATIONTIMEOUT:
    case ZSESSIONMOVED:
      return make_error(ErrorCode::kUnavailable,
                        "{} does not answer; check that it is running and can be reached", name_);
    case ZNOAUTH:
      return make_error(ErrorCode::kPermissionDenied,
                        "{} denies access to {}; give every node the same zookeeper.credentials",
                        name_, path);
    case ZBADARGUMENTS:
    case ZMARSHALLINGERROR:
    case ZNOCHILDRENFOREPHEMERALS:
      return make_error(ErrorCode::kInvalidArgument, "{} cannot hold a node named {}", name_, path);
    default:
      return make_error(ErrorCode::kUnavailable, "{} failed a request for {}: {} ({})", name_, path,
                        zerror(status), status);
  }
}

Task<> ZooConnection::receive_events() {
  std::array<std::byte, 64> rings{};
  while (true) {
    const Result<size_t> received = co_await doorbell_->receive(rings);
    if (!received || *received == 0) {
      break;
    }
    for (ZooEvent& event : client_->take_events()) {
      if (!is_over_) {
        handle(event);
      }
    }
  }
  end();
}

void ZooConnection::handle(ZooEvent& event) {
  switch (event.kind) {
    case ZooEvent::Kind::kUnresolved:
      is_unresolved_ = true;
      break;
    case ZooEvent::Kind::kConnected:
      on_connected(event);
      break;
    case ZooEvent::Kind::kDisconnected:
      on_disconnected();
      break;
    case ZooEvent::Kind::kExpired:
      end();
      break;
    case ZooEvent::Kind::kWatch: {
      Watch watch{std::move(event.path), event.watch};
      watches_.erase(watch);
      fire(std::move(watch));
      break;
    }
    case ZooEvent::Kind::kReply:
      on_reply(event);
      break;
  }
}

void ZooConnection::on_connected(const ZooEvent& event) {
  if (handle_ != nullptr) {
    shard_.logger.info("reconnected to {}", name_);
    news_.reconnected = true;
  }
  handle_ = event.handle;
  session_ = event.session;
  timeout_ = event.timeout;
  state_changed_.notify();
}

// The client would set all watches again in one packet. A server hangs up on a packet of a
// megabyte, so with some 20,000 watches no connection would ever last again.
void ZooConnection::on_disconnected() {
  shard_.logger.warn("lost the connection to {}; trying again", name_);
  for (const auto& [path, watch] : std::exchange(watches_, {})) {
    client_->forget_watch(handle_, path, watch);
  }
}

void ZooConnection::on_reply(const ZooEvent& event) {
  const Call call = std::move(in_flight_.extract(event.request.get()).mapped());
  call->status = event.status;
  call->settled.notify();
  room_.notify();
  if (is_servers_answer(event.status)) {
    call->is_answered = true;
    last_heard_ = now();
    if (call->watch != ZooWatch::kNone) {
      watches_.emplace(call->path, call->watch);
    }
  }
  if (event.status == ZSESSIONEXPIRED) {
    end();
  }
}

void ZooConnection::end() {
  is_over_ = true;
  for (const auto& [request, call] : std::exchange(in_flight_, {})) {
    call->status = ZCLOSING;
    call->settled.notify();
  }
  room_.notify();
  state_changed_.notify();
}

Instant ZooConnection::deadline_of(const Exchange& call) const {
  return std::max(call.began, last_heard_) + timeout_;
}

}  // namespace millrace
