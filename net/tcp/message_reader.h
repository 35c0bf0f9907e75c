#pragma once

#include <cstddef>
#include <cstdint>

#include "core/buffer/buffer_pool.h"
#include "core/buffer/receive_block.h"
#include "core/io/network.h"

namespace millrace {

/// On the wire, a message is its length in this many big-endian bytes, and then itself.
constexpr size_t kMessagePrefixBytes = sizeof(uint32_t);

/// Receives into all of `into` and no further. kClosed if the stream ends first.
Task<Result<void>> receive_exactly(Socket& socket, MutableBytes into);

/// Cuts a socket's bytes into messages. Small ones are slices of the blocks that received them,
/// many at a time, and a large one is received into a block of its own. Between messages it waits
/// with a small block, so that an idle channel holds little.
class MessageReader {
 public:
  static constexpr size_t kWaitingBlockBytesMax = 16 * kKiB;
  static constexpr size_t kStreamBlockBytes = 64 * kKiB;
  static constexpr size_t kSmallMessageBytesMax = kStreamBlockBytes / 2;

  MessageReader(Socket& socket, BufferPool& buffers) : socket_(socket), buffers_(buffers) {}

  /// Errors, all final: those of the socket; kClosed at the end of the stream; kCorrupt or
  /// kTooLarge for a length.
  Task<Result<Buffer>> next();

 private:
  [[nodiscard]] size_t buffered() const { return block_.buffered(); }

  /// Receives until `count` bytes are buffered.
  Task<Result<void>> fill(size_t count);
  Task<Result<Buffer>> receive_large(size_t length);
  Buffer take(size_t count);

  Socket& socket_;
  BufferPool& buffers_;
  ReceiveBlock block_;
  size_t waiting_block_bytes_ = kBlockBytes;
};

}  // namespace millrace
