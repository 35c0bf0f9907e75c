#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/base/metrics.h"
#include "core/buffer/buffer_pool.h"
#include "core/io/network.h"

namespace millrace {

/// Socket::send_file() for a socket that cannot splice. It holds one piece at a time.
struct FileCopier {
  static constexpr size_t kPieceBytes = 112 * kKiB;  // Encrypted, it still fits a block of 128.

  Task<Result<void>> send(Socket& socket, const File& file, uint64_t position,
                          size_t length) const {
    const Buffer room = buffers.allocate(std::min(length, kPieceBytes));
    while (length > 0) {
      const MutableBytes piece = room.bytes().first(std::min(length, kPieceBytes));
      MR_CO_TRY(co_await disk.read_lent(file, position, piece));
      metrics.read_copy_bytes.add(piece.size());
      position += piece.size();
      length -= piece.size();
      const Bytes part = piece;
      const std::span<const Bytes> parts(&part, 1);
      const bool more = length > 0;
      MR_CO_TRY(co_await socket.send(parts, more));
    }
    co_return Result<void>{};
  }

  Disk& disk;
  BufferPool& buffers;
  Metrics& metrics;
};

}  // namespace millrace
