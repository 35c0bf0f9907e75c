#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "core/io/shard_context.h"
#include "net/tls/tls_session.h"

namespace millrace {

/// TLS over another Socket. It holds buffers only while it waits for the network, and only as large
/// as what it has been asked to move.
class TlsSocket final : public Socket {
 public:
  /// All that a peer may send for a handshake.
  static constexpr size_t kHandshakeBytesMax = 64 * kKiB;
  static constexpr size_t kBufferBytesMax = 128 * kKiB;

  /// What OpenSSL keeps for a connection. It is charged to the shard from the handshake on.
  static constexpr size_t kSessionBytes = 24 * kKiB;

  /// handshake() comes first, unless `session` is from take_session().
  TlsSocket(ShardContext& shard, std::unique_ptr<Socket> plain,
            std::unique_ptr<TlsSession> session);

  /// Puts one in the place of `socket`.
  static TlsSocket& wrap(ShardContext& shard, std::unique_ptr<Socket>& socket,
                         std::unique_ptr<TlsSession> session = nullptr) {
    socket = std::make_unique<TlsSocket>(shard, std::move(socket), std::move(session));
    return static_cast<TlsSocket&>(*socket);
  }

  /// Optional, for a server: finishes once the client has begun its handshake. kClosed if it
  /// leaves.
  Task<Result<void>> await_peer();

  /// Computes beside the shard, and has no deadline: shutdown() ends it. `host` is for a client.
  ///
  /// Errors: kClosed, kPermissionDenied, kTooLarge, and kUnsupported if the peer does not speak
  /// TLS.
  Task<Result<void>> handshake(TlsContext& context, std::string host = {});

  [[nodiscard]] const TlsSession& session() const { return *session_; }

  /// For whoever adopts what release() gives up.
  [[nodiscard]] std::unique_ptr<TlsSession> take_session();

  Task<Result<size_t>> receive(MutableBytes into) override;
  Task<Result<void>> send(std::span<const Bytes> parts, bool more) override;
  Task<Result<void>> send_file(File& file, uint64_t position, size_t length) override;
  void shutdown() override;
  [[nodiscard]] Accepted release() override { return plain_->release(); }
  [[nodiscard]] Endpoint local() const override { return plain_->local(); }
  [[nodiscard]] Endpoint peer() const override { return plain_->peer(); }

 private:
  /// Yields what has arrived in `inbox_`: nothing at the end of the stream.
  Task<Result<Bytes>> refill(size_t wanted);
  Task<Result<void>> send_output(bool more);

  ShardContext& shard_;
  std::unique_ptr<Socket> plain_;
  std::unique_ptr<TlsSession> session_;
  std::optional<BufferPool::Charge> session_memory_;
  Buffer inbox_;
  Bytes arrived_;                      ///< In `inbox_`, for the next step of the handshake.
  std::atomic<bool> is_shut_ = false;  ///< Spares the work of a handshake that was given up.
};

}  // namespace millrace
