#include "tests/sim/sim_network.h"

#include <cerrno>
#include <deque>

#include "tests/sim/internet.h"
#include "tests/sim/sim_socket.h"

namespace millrace::sim {

class SimListener final : public Listener {
 public:
  SimListener(Actor& owner, Endpoint local)
      : owner_(owner), local_(std::move(local)), changed_(owner.completions()) {
    owner_.world().internet().listeners.push_back(this);
  }

  ~SimListener() override {
    require(accepting_ == 0, "a listener is closed with an accept in flight", local_.text());
    shutdown();
  }

  Task<Result<Accepted>> accept() override {
    owner_.require_owner(local_.text());
    ++accepting_;
    co_await owner_.latency();
    while (waiting_.empty() && !closed_) {
      co_await changed_.wait();
    }
    --accepting_;
    if (closed_) {
      co_return make_error(ErrorCode::kClosed, "{} no longer listens", local_.text());
    }
    Internet& internet = owner_.world().internet();
    const Accepted connection{++internet.connections_made};
    internet.unadopted.emplace(connection, std::move(waiting_.front()));
    waiting_.pop_front();
    co_return connection;
  }

  void shutdown() override {
    owner_.require_owner(local_.text());
    closed_ = true;
    std::erase(owner_.world().internet().listeners, this);
    for (const Link& link : std::exchange(waiting_, {})) {
      link.end();
    }
    changed_.notify();
  }

  [[nodiscard]] Endpoint local() const override { return local_; }

  void offer(Link link) {
    waiting_.push_back(std::move(link));
    changed_.notify();
  }

 private:
  Actor& owner_;
  Endpoint local_;
  Signal changed_;
  std::deque<Link> waiting_;
  size_t accepting_ = 0;
  bool closed_ = false;
};

namespace {

constexpr std::string_view kLoopback = "127.0.0.1";
constexpr std::string_view kEveryInterface = "0.0.0.0";

Endpoint in_digits(Endpoint endpoint) {
  if (endpoint.host.empty() || endpoint.host == "localhost") {
    endpoint.host = endpoint.host.empty() ? kEveryInterface : kLoopback;
  }
  return endpoint;
}

SimListener* listener_at(const Internet& internet, const Endpoint& wanted) {
  for (SimListener* const listener : internet.listeners) {
    const Endpoint bound = listener->local();
    if (bound.port == wanted.port && (bound.host == wanted.host || bound.host == kEveryInterface ||
                                      wanted.host == kEveryInterface)) {
      return listener;
    }
  }
  return nullptr;
}

Endpoint with_free_port(Internet& internet, std::string_view host) {
  constexpr uint16_t kFirstPort = 32768;
  Endpoint endpoint{std::string(host)};
  do {
    endpoint.port = kFirstPort | ++internet.last_port;
  } while (listener_at(internet, endpoint) != nullptr);
  return endpoint;
}

}  // namespace

Task<Result<std::unique_ptr<Listener>>> SimNetwork::listen(Endpoint endpoint, int /*backlog*/) {
  owner_.require_owner(endpoint.text());
  co_await owner_.latency();
  Internet& internet = owner_.world().internet();
  Endpoint local = in_digits(endpoint);
  if (local.port == 0) {
    local = with_free_port(internet, local.host);
  } else if (listener_at(internet, local) != nullptr) {
    co_return system_error(EADDRINUSE, "cannot listen on " + endpoint.text());
  }
  co_return std::make_unique<SimListener>(owner_, local);
}

Task<Result<std::unique_ptr<Socket>>> SimNetwork::connect(Endpoint endpoint) {
  owner_.require_owner(endpoint.text());
  co_await owner_.latency();
  Internet& internet = owner_.world().internet();
  const Endpoint peer = in_digits(endpoint);
  SimListener* const listener = listener_at(internet, peer);
  if (listener == nullptr) {
    co_return system_error(ECONNREFUSED, "cannot connect to " + endpoint.text());
  }
  const Endpoint local = with_free_port(internet, kLoopback);
  const auto requests = std::make_shared<Stream>();
  const auto replies = std::make_shared<Stream>();
  const Link ours{local, peer, replies, requests};
  const Link theirs{peer, local, requests, replies};
  listener->offer(theirs);
  co_return std::make_unique<SimSocket>(owner_, metrics_, ours);
}

std::unique_ptr<Socket> SimNetwork::adopt(Accepted connection) {
  owner_.require_owner("the network");
  auto entry = owner_.world().internet().unadopted.extract(connection);
  require(!entry.empty(), "a connection is adopted twice", "the network");
  return std::make_unique<SimSocket>(owner_, metrics_, std::move(entry.mapped()));
}

}  // namespace millrace::sim
