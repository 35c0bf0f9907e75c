#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "core/base/bytes.h"
#include "core/base/result.h"
#include "core/io/disk.h"
#include "core/runtime/task.h"

namespace millrace {

struct Endpoint {
  std::string host;  ///< A name or an address, IPv6 without brackets. Empty means every interface.
  uint16_t port = 0;

  /// HOST:PORT, or [HOST]:PORT for IPv6.
  [[nodiscard]] std::string text() const {
    return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                               : fmt::format("[{}]:{}", host, port);
  }

  /// For a host in digits.
  [[nodiscard]] bool is_loopback() const { return host.starts_with("127.") || host == "::1"; }

  friend bool operator==(const Endpoint&, const Endpoint&) = default;
};

/// A connection that no shard owns. Exactly one must Network::adopt() it.
enum class Accepted : int {};

/// A connected byte stream, which one shard owns. One receive and one send may be in flight at a
/// time. To close it: shutdown(), wait for both, destroy it.
class Socket {
 public:
  virtual ~Socket() = default;

  /// Waits for at least one byte. Yields 0 at the end of the stream.
  virtual Task<Result<size_t>> receive(MutableBytes into) = 0;

  /// Sends all of `parts`. With `more` the last packet waits for the next send to fill it.
  virtual Task<Result<void>> send(std::span<const Bytes> parts, bool more) = 0;

  /// Sends a range of `file` without copying it; fails if the file ends before the range does.
  /// The file is not direct, and may be another shard's. The range must never change again.
  virtual Task<Result<void>> send_file(File& file, uint64_t position, size_t length) = 0;

  /// Ends the stream both ways, and so any receive or send in flight.
  virtual void shutdown() = 0;

  /// Gives up the connection, with what it has yet to receive, for any shard to adopt. Nothing may
  /// be in flight, and all that is left to do with this object is to destroy it.
  [[nodiscard]] virtual Accepted release() = 0;

  [[nodiscard]] virtual Endpoint local() const = 0;
  [[nodiscard]] virtual Endpoint peer() const = 0;
};

class Listener {
 public:
  virtual ~Listener() = default;

  /// kClosed after shutdown(). After any other error it may be tried again.
  virtual Task<Result<Accepted>> accept() = 0;
  virtual void shutdown() = 0;

  /// The address that was bound, in digits, with the port that the system chose for port 0.
  [[nodiscard]] virtual Endpoint local() const = 0;
};

/// Makes connections, one at a time, for a caller that may have to give up on one.
class Dialer {
 public:
  virtual ~Dialer() = default;

  /// kClosed if nothing listens there, and after shutdown().
  virtual Task<Result<std::unique_ptr<Socket>>> connect(Endpoint endpoint) = 0;

  /// Ends a connect in flight, though not before the lookup of a name has finished.
  virtual void shutdown() = 0;
};

/// Tells when a socket that somebody else owns can be read.
class Readiness {
 public:
  virtual ~Readiness() = default;

  /// It may finish early, and does after shutdown().
  virtual Task<> readable() = 0;
  virtual void shutdown() = 0;
};

/// One shard's way to TCP.
class Network {
 public:
  virtual ~Network() = default;

  /// kBusy if the port is taken.
  virtual Task<Result<std::unique_ptr<Listener>>> listen(Endpoint endpoint, int backlog) = 0;

  virtual std::unique_ptr<Dialer> dialer() = 0;

  /// Waits as long as the system does. kClosed if nothing listens there.
  Task<Result<std::unique_ptr<Socket>>> connect(Endpoint endpoint) {
    const std::unique_ptr<Dialer> once = dialer();
    co_return co_await once->connect(std::move(endpoint));
  }

  virtual std::unique_ptr<Socket> adopt(Accepted connection) = 0;

  /// For a stream socket that somebody else owns. It stays open, and keeps its options.
  virtual Result<std::unique_ptr<Socket>> borrow(int descriptor) = 0;

  virtual std::unique_ptr<Readiness> watch(int descriptor) = 0;
};

}  // namespace millrace
