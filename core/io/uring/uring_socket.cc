#include "core/io/uring/uring_socket.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "core/io/file_copier.h"
#include "core/io/uring/io_vectors.h"
#include "core/io/uring/uring_file.h"

namespace millrace {
namespace {

constexpr int64_t kNoPosition = -1;

Endpoint endpoint_from(decltype(::getsockname) query, int socket) {
  sockaddr_in6 address{};  // Large enough for IPv4, which keeps its port in the same place.
  socklen_t length = sizeof(address);
  std::array<char, NI_MAXHOST> host{};
  if (query(socket, reinterpret_cast<sockaddr*>(&address), &length) == 0) {
    ::getnameinfo(reinterpret_cast<sockaddr*>(&address), length, host.data(), host.size(), nullptr,
                  0, NI_NUMERICHOST);
  }
  // That is how a listener for both families sees an IPv4 address.
  constexpr std::string_view kMappedPrefix = "::ffff:";
  const bool is_mapped =
      address.sin6_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address.sin6_addr);
  return {.host = host.data() + (is_mapped ? kMappedPrefix.size() : 0),
          .port = ntohs(address.sin6_port)};
}

/// Whatever the cause, the connection is over. That tells it from the failure of a file.
Error send_error(int errno_value) {
  return {ErrorCode::kClosed, system_error(errno_value, "cannot send").message};
}

}  // namespace

Endpoint local_endpoint(int socket) {
  return endpoint_from(::getsockname, socket);
}

UringSocket::UringSocket(const SocketServices& services, Descriptor socket)
    : ring_(services.ring),
      services_(services),
      socket_(std::move(socket)),
      peer_(endpoint_from(::getpeername, socket_.get())) {}

Task<Result<size_t>> UringSocket::receive(MutableBytes into) {
  while (true) {
    Operation receive(ring_);
    io_uring_prep_recv(receive.sqe(), socket_.get(), into.data(), std::min(into.size(), kGiB), 0);
    if (drained_) {
      receive.sqe()->ioprio |= IORING_RECVSEND_POLL_FIRST;  // Spares an attempt that would fail.
    }
    const int count = co_await receive;
    if (count >= 0) {
      drained_ = static_cast<size_t>(count) < into.size();
      co_return static_cast<size_t>(count);
    }
    if (count != -EAGAIN) {
      co_return system_error(-count, "cannot receive");
    }
    co_await until_ready(POLLIN);
  }
}

Task<Result<void>> UringSocket::send(std::span<const Bytes> parts, bool more) {
  IoVectors vectors(parts);
  while (!vectors.done()) {
    const std::span<iovec> next = vectors.next();
    const int flags = MSG_NOSIGNAL | (more || !vectors.next_is_last() ? MSG_MORE : 0);
    const msghdr message{.msg_iov = next.data(), .msg_iovlen = next.size()};
    Operation send(ring_);
    if (next.size() == 1) {
      io_uring_prep_send(send.sqe(), socket_.get(), next[0].iov_base, next[0].iov_len, flags);
    } else {
      io_uring_prep_sendmsg(send.sqe(), socket_.get(), &message, flags);
    }
    const int count = co_await send;
    if (count == -EAGAIN) {
      co_await until_ready(POLLOUT);
    } else if (count < 0) {
      co_return send_error(-count);
    } else {
      vectors.advance(count);
    }
  }
  co_return Result<void>{};
}

Task<Result<void>> UringSocket::send_file(File& file, uint64_t position, size_t length) {
  std::optional<Pipe> pipe = services_.pipes.take();
  if (!pipe) {  // Readers who have stalled may hold them all.
    const FileCopier copier{services_.disk, services_.buffers, services_.metrics};
    co_return co_await copier.send(*this, file, position, length);
  }
  const auto& source = dynamic_cast<const UringFile&>(file);
  Result<void> sent = co_await splice(*pipe, source, position, length);
  services_.pipes.give_back(std::move(*pipe), sent.has_value());
  co_return sent;
}

Task<Result<void>> UringSocket::splice(const Pipe& pipe, const UringFile& file, uint64_t position,
                                       size_t length) {
  Semaphore* queue = services_.drives.find(file.drive());
  // Borrowed sockets that block can hold all the workers, and a permit must not wait for those.
  if (queue != nullptr && (::fcntl(socket_.get(), F_GETFL) & O_NONBLOCK) == 0) {
    queue = nullptr;
  }
  while (length > 0) {
    Semaphore::Permit turn;
    if (queue != nullptr) {
      Semaphore::Permit granted = co_await queue->acquire();
      turn = std::move(granted);
    }
    Operation fill(ring_);
    io_uring_prep_splice(fill.sqe(), file.descriptor(), static_cast<int64_t>(position),
                         pipe.write_end.get(), kNoPosition,
                         static_cast<unsigned>(std::min(length, pipe.capacity)), 0);
    const int count = co_await fill;
    turn = Semaphore::Permit();  // A slow reader must not hold up the drive.
    if (count <= 0) {
      co_return file.error(count == 0 ? ENODATA : -count, "splice from");
    }
    position += count;
    length -= count;
    MR_CO_TRY(co_await drain(pipe, count, length > 0));
  }
  co_return Result<void>{};
}

Task<Result<void>> UringSocket::drain(const Pipe& pipe, size_t length, bool more) {
  while (length > 0) {
    Operation splice(ring_);
    io_uring_prep_splice(splice.sqe(), pipe.read_end.get(), kNoPosition, socket_.get(), kNoPosition,
                         static_cast<unsigned>(length), more ? SPLICE_F_MORE : 0);
    const int count = co_await splice;
    if (count == -EAGAIN) {
      co_await until_ready(POLLOUT);
    } else if (count <= 0) {
      co_return send_error(count == 0 ? EPIPE : -count);
    } else {
      length -= count;
      services_.metrics.read_splice_bytes.add(count);
    }
  }
  co_return Result<void>{};
}

Task<> UringSocket::until_ready(unsigned events) {
  Operation poll(ring_);
  io_uring_prep_poll_add(poll.sqe(), socket_.get(), events);
  const int ready = co_await poll;
  if (ready < 0) {
    shutdown();  // So that the caller's next attempt fails, instead of coming back here.
  }
}

void UringSocket::shutdown() {
  ::shutdown(socket_.get(), SHUT_RDWR);
}

}  // namespace millrace
