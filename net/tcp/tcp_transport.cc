#include "net/tcp/tcp_transport.h"

#include <deque>
#include <utility>

#include "core/runtime/gate.h"
#include "core/runtime/signal.h"
#include "net/hmac.h"
#include "net/tcp/handshake.h"
#include "net/tcp/tcp_channel.h"
#include "net/tcp/watchdog.h"
#include "net/tls/tls_socket.h"

namespace millrace {
namespace {

/// Every shard of every peer may dial every shard of a node that has just started.
constexpr int kPeerBacklog = 4096;

constexpr std::chrono::seconds kPeerAcceptPause{1};
constexpr std::chrono::seconds kRefusalWarningInterval{10};

/// A connection that is being opened.
struct Opening {
  Opening(ShardContext& shard, std::unique_ptr<Socket> plain, TlsContext* tls_context)
      : context(tls_context),
        socket(std::move(plain)),
        tls(context != nullptr ? &TlsSocket::wrap(shard, socket) : nullptr) {}

  /// Yields `self` with a secret that is good on this connection alone, so that somebody who holds
  /// a trusted certificate cannot pass a proof from one node to another.
  Task<Result<Credentials>> secure(Credentials self, std::string host) const {
    if (tls != nullptr) {
      MR_CO_TRY(co_await tls->handshake(*context, host));
      self.secret = self.secret.empty() ? "" : hmac_sha256(self.secret, tls->session().binding());
    }
    co_return self;
  }

  TlsContext* context;
  std::unique_ptr<Socket> socket;
  TlsSocket* tls;  ///< The socket, if it is one.
};

/// Shard 0 accepts every connection and sees its handshake through, since only the handshake says
/// which shard it is for. Each shard dials for itself.
class TcpTransport final : public Transport {
 public:
  TcpTransport(Shards shards, const TransportOptions& options, std::unique_ptr<Listener> listener)
      : shards_(shards),
        home_(*shards.front()),
        self_{options.cluster, options.node, shards.size(), options.secret},
        tls_server_(options.tls_server),
        tls_client_(options.tls_client),
        listener_(std::move(listener)),
        local_(listener_->local()),
        stop_requested_(home_.scheduler),
        accepting_(home_.scheduler),
        admitting_(home_.scheduler) {
    for (ShardContext* const shard : shards) {
      watchdogs_.emplace_back(shard->scheduler);
    }
  }

  [[nodiscard]] Endpoint local() const override { return local_; }

  void start(Acceptor acceptor) override {
    MR_ASSERT(!acceptor_);
    acceptor_ = std::move(acceptor);
    accepting_.spawn(accept_peers());
  }

  Task<Result<std::unique_ptr<Channel>>> connect(ShardId from, PeerAddress address,
                                                 Instant deadline) override {
    ShardContext& shard = *shards_[from.value];
    Watchdog& watchdog = watchdogs_[from.value];
    const std::unique_ptr<Dialer> dialer = shard.network.dialer();
    auto dialing = dialer->connect(address.endpoint);
    auto socket = co_await watchdog.run(std::move(dialing), *dialer, deadline);
    if (!socket) {
      co_return failure_to_reach(address, socket.error());
    }
    Opening opening(shard, std::move(*socket), tls_client_.get());
    auto handshake = enter(opening, shard, address);
    const Result<void> admitted =
        co_await watchdog.run(std::move(handshake), *opening.socket, deadline);
    if (!admitted) {
      co_return failure_to_reach(address, admitted.error());
    }
    co_return std::make_unique<TcpChannel>(std::move(opening.socket), shard.buffers, address.node);
  }

  Task<> stop() override {
    if (std::exchange(stopping_, true)) {
      co_return;
    }
    stop_requested_.notify();
    listener_->shutdown();
    for (ShardContext* const shard : shards_) {
      co_await home_.mailbox.run_on(shard->id, watchdogs_[shard->id.value].stop());
    }
    co_await accepting_.drain();
    co_await admitting_.drain();
    listener_.reset();
  }

 private:
  static Error failure_to_reach(const PeerAddress& address, const Error& cause) {
    // The dialer's own errors name the address.
    const std::string where = address.endpoint.text();
    const bool named = cause.message.find(where) != std::string::npos;
    return make_error(cause.code, "cannot reach node {}{}: {}", address.node.value,
                      named ? "" : " at " + where, cause.message);
  }

  Task<> accept_peers() {
    while (!stopping_) {
      const Result<Accepted> accepted = co_await listener_->accept();
      if (accepted) {
        admitting_.spawn(take_peer(*accepted));
        co_await admitting_.below(kHandshakesMax);
      } else if (!stopping_) {
        home_.logger.warn("Accepting peers pauses for {} s: {}", kPeerAcceptPause.count(),
                          accepted.error().message);
        const Instant retry = home_.clock.now() + kPeerAcceptPause;
        co_await stop_requested_.wait_until(retry);
      }
    }
  }

  Task<Result<void>> enter(const Opening& opening, ShardContext& shard,
                           const PeerAddress& address) {
    const Result<Credentials> self = co_await opening.secure(self_, address.endpoint.host);
    MR_CO_TRY(self);
    co_return co_await introduce(*opening.socket, *self, shard.random, address.node, address.shard);
  }

  Task<Result<Admission>> let_in(const Opening& opening) {
    const std::string no_host;
    const Result<Credentials> self = co_await opening.secure(self_, no_host);
    MR_CO_TRY(self);
    co_return co_await admit(*opening.socket, *self, home_.random);
  }

  Task<> take_peer(Accepted connection) {
    const Opening opening(home_, home_.network.adopt(connection), tls_server_.get());
    const Instant deadline = home_.clock.now() + kHandshakeTimeMax;
    auto handshake = let_in(opening);
    const auto admission =
        co_await watchdogs_.front().run(std::move(handshake), *opening.socket, deadline);
    if (!admission) {
      report_refusal(opening.socket->peer(), admission.error());
      co_return;
    }
    auto handover =
        hand_over(opening.socket->release(),
                  opening.tls != nullptr ? opening.tls->take_session() : nullptr, *admission);
    co_await home_.mailbox.run_on(admission->shard, std::move(handover));
  }

  /// Runs on the shard that was asked for.
  Task<> hand_over(Accepted connection, std::unique_ptr<TlsSession> session, Admission admission) {
    ShardContext& shard = *shards_[admission.shard.value];
    std::unique_ptr<Socket> socket = shard.network.adopt(connection);
    if (session) {
      TlsSocket::wrap(shard, socket, std::move(session));
    }
    acceptor_(shard.id,
              std::make_unique<TcpChannel>(std::move(socket), shard.buffers, admission.peer));
    co_return;
  }

  void report_refusal(const Endpoint& peer, const Error& cause) {
    if (cause.code == ErrorCode::kClosed) {
      return;  // It hung up, as a probe of the port does, or we are stopping.
    }
    if (home_.clock.now() < next_warning_) {
      ++unreported_;
      return;
    }
    next_warning_ = home_.clock.now() + kRefusalWarningInterval;
    const size_t others = std::exchange(unreported_, 0);
    home_.logger.warn("Refused a peer at {}: {}{}", peer.text(), cause.message,
                      others == 0 ? "" : fmt::format(" ({} more since the last warning)", others));
  }

  Shards shards_;
  ShardContext& home_;
  const Credentials self_;
  const std::shared_ptr<TlsContext> tls_server_;
  const std::shared_ptr<TlsContext> tls_client_;
  std::deque<Watchdog> watchdogs_;  ///< By shard, and each used only there.
  Acceptor acceptor_;               ///< Set before any other shard calls it.

  // The rest is shard 0's.
  std::unique_ptr<Listener> listener_;
  const Endpoint local_;
  bool stopping_ = false;
  Signal stop_requested_;
  Gate accepting_;
  Gate admitting_;
  Instant next_warning_ = Instant::min();
  size_t unreported_ = 0;
};

}  // namespace

Task<Result<std::unique_ptr<Transport>>> listen_tcp(Shards shards, TransportOptions options) {
  if (options.cluster.size() > kClusterIdBytesMax) {
    co_return make_error(ErrorCode::kInvalidArgument,
                         "the cluster's id has {} bytes, and the limit is {}",
                         options.cluster.size(), kClusterIdBytesMax);
  }
  auto listener = co_await shards.front()->network.listen(options.listen, kPeerBacklog);
  if (listener.failed_with(ErrorCode::kBusy)) {
    co_return make_error(ErrorCode::kBusy,
                         "cannot listen for peers on {}: the port is in use; stop the program that "
                         "has it, or choose another with --peer-listen",
                         options.listen.text());
  }
  if (!listener) {
    co_return make_error(listener.error().code, "{}; choose another address with --peer-listen",
                         listener.error().message);
  }
  // The bound address, since a name can stand for anything.
  const bool is_exposed = options.secret.empty() && !(*listener)->local().is_loopback();
  if (is_exposed && !options.allow_unauthenticated) {
    co_return make_error(ErrorCode::kInvalidSetting,
                         "anybody who can reach {} could pose as a node and read every topic; give "
                         "every node the same cluster.secret, or on a network that you trust set "
                         "peer.allow.unauthenticated=true",
                         options.listen.text());
  }
  if (is_exposed) {
    shards.front()->logger.warn(
        "peer.listener has no authentication, so anybody who can reach {} may read every topic; "
        "set cluster.secret",
        options.listen.text());
  }
  co_return std::make_unique<TcpTransport>(shards, options, std::move(*listener));
}

}  // namespace millrace
