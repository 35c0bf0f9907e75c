#include "core/io/uring/uring_network.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

namespace millrace {
namespace {

using Addresses = std::shared_ptr<addrinfo>;

Task<Result<Addresses>> resolve(BlockingCalls& blocking, const Endpoint& endpoint, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  const std::string port = std::to_string(endpoint.port);
  addrinfo* found = nullptr;
  int status = 0;
  const std::function<void()> call = [&] {
    const char* const host = endpoint.host.empty() ? nullptr : endpoint.host.c_str();
    status = ::getaddrinfo(host, port.c_str(), &hints, &found);
  };
  co_await blocking.run(call);
  if (status != 0) {
    co_return make_error(ErrorCode::kNotFound, "cannot resolve {}: {}", endpoint.host,
                         ::gai_strerror(status));
  }
  co_return Addresses(found, ::freeaddrinfo);
}

class UringListener final : public Listener {
 public:
  UringListener(Ring& ring, Descriptor socket) : ring_(ring), socket_(std::move(socket)) {}

  Task<Result<Accepted>> accept() override {
    Operation accept(ring_);
    io_uring_prep_accept(accept.sqe(), socket_.get(), nullptr, nullptr,
                         SOCK_CLOEXEC | SOCK_NONBLOCK);
    const int connection = co_await accept;
    if (connection >= 0) {
      co_return Accepted{connection};
    }
    Error error = system_error(-connection, "cannot accept a connection");
    error.code = closed_ ? ErrorCode::kClosed : ErrorCode::kIo;
    co_return error;
  }

  void shutdown() override {
    closed_ = true;
    ::shutdown(socket_.get(), SHUT_RDWR);
  }

  [[nodiscard]] Endpoint local() const override { return local_endpoint(socket_.get()); }

 private:
  Ring& ring_;
  Descriptor socket_;
  bool closed_ = false;
};

/// Ends the one operation that its owner has in flight, and remembers that it was asked to.
class Canceller {
 public:
  explicit Canceller(Ring& ring) : ring_(ring) {}

  [[nodiscard]] bool cancelled() const { return cancelled_; }

  Task<int> run(Operation& operation) {
    in_flight_ = &operation;
    const int result = co_await operation;
    in_flight_ = nullptr;
    co_return result;
  }

  void cancel() {
    cancelled_ = true;
    if (in_flight_ != nullptr) {
      ring_.launch(io_uring_prep_cancel, in_flight_, 0);
    }
  }

 private:
  Ring& ring_;
  Operation* in_flight_ = nullptr;
  bool cancelled_ = false;
};

class UringDialer final : public Dialer {
 public:
  UringDialer(Network& network, Ring& ring, BlockingCalls& blocking)
      : network_(network), ring_(ring), blocking_(blocking) {}

  Task<Result<std::unique_ptr<Socket>>> connect(Endpoint endpoint) override {
    const auto addresses = co_await resolve(blocking_, endpoint, 0);
    MR_CO_TRY(addresses);
    int cause = 0;
    for (const addrinfo* next = addresses->get(); next != nullptr && !canceller_.cancelled();
         next = next->ai_next) {
      Descriptor socket(::socket(next->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
      if (!socket.valid()) {
        cause = errno;
        continue;
      }
      Operation connect(ring_);
      io_uring_prep_connect(connect.sqe(), socket.get(), next->ai_addr, next->ai_addrlen);
      const int result = co_await canceller_.run(connect);
      if (result == 0 && !canceller_.cancelled()) {
        co_return network_.adopt(Accepted{socket.release()});
      }
      cause = -result;
    }
    if (canceller_.cancelled()) {
      co_return make_error(ErrorCode::kClosed, "gave up connecting to {}", endpoint.text());
    }
    co_return system_error(cause, "cannot connect to " + endpoint.text());
  }

  // Shutting the socket down would miss a connect that is queued and not yet submitted.
  void shutdown() override { canceller_.cancel(); }

 private:
  Network& network_;
  Ring& ring_;
  BlockingCalls& blocking_;
  Canceller canceller_{ring_};
};

class UringReadiness final : public Readiness {
 public:
  UringReadiness(Ring& ring, int descriptor) : ring_(ring), descriptor_(descriptor) {}

  Task<> readable() override {
    if (!canceller_.cancelled()) {
      Operation poll(ring_);
      io_uring_prep_poll_add(poll.sqe(), descriptor_, POLLIN);
      const int events = co_await canceller_.run(poll);
      if (events > 0 && (events & POLLERR) != 0) {  // It would end every poll until it is read.
        int error = 0;
        socklen_t size = sizeof(error);
        ::getsockopt(descriptor_, SOL_SOCKET, SO_ERROR, &error, &size);
      }
    }
  }

  void shutdown() override { canceller_.cancel(); }

 private:
  Ring& ring_;
  int descriptor_;
  Canceller canceller_{ring_};
};

}  // namespace

Task<Result<std::unique_ptr<Listener>>> UringNetwork::listen(Endpoint endpoint, int backlog) {
  Endpoint wanted = endpoint;
  if (wanted.host.empty() &&
      Descriptor(::socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)).valid()) {
    wanted.host = "::";
  }
  const auto addresses = co_await resolve(blocking_, wanted, AI_PASSIVE);
  MR_CO_TRY(addresses);
  const addrinfo& address = **addresses;
  Descriptor socket(::socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  const int off = 0;
  ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
  if (!socket.valid() ||
      ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
      ::bind(socket.get(), address.ai_addr, address.ai_addrlen) != 0 ||
      ::listen(socket.get(), backlog) != 0) {
    const int cause = errno;
    co_return system_error(cause, "cannot listen on " + endpoint.text());
  }
  co_return std::unique_ptr<Listener>(std::make_unique<UringListener>(ring_, std::move(socket)));
}

std::unique_ptr<Dialer> UringNetwork::dialer() {
  return std::make_unique<UringDialer>(*this, ring_, blocking_);
}

std::unique_ptr<Socket> UringNetwork::adopt(Accepted connection) {
  Descriptor socket(static_cast<int>(connection));
  const int on = 1;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  ::setsockopt(socket.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
  return std::make_unique<UringSocket>(services_, std::move(socket));
}

Result<std::unique_ptr<Socket>> UringNetwork::borrow(int descriptor) {
  int type = 0;
  socklen_t size = sizeof(type);
  if (::getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &size) != 0 || type != SOCK_STREAM) {
    return make_error(ErrorCode::kInvalidArgument, "descriptor {} is not a stream socket",
                      descriptor);
  }
  Descriptor copy(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  if (!copy.valid()) {
    return system_error(errno, "cannot use the socket");
  }
  return std::make_unique<UringSocket>(services_, std::move(copy));
}

std::unique_ptr<Readiness> UringNetwork::watch(int descriptor) {
  return std::make_unique<UringReadiness>(ring_, descriptor);
}

}  // namespace millrace
