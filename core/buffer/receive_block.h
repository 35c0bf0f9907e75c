#pragma once

#include <cstddef>
#include <cstring>
#include <utility>

#include "core/buffer/buffer_pool.h"

namespace millrace {

/// The bytes of a stream that have been received and not yet taken, in a pooled block. What is
/// taken is a slice of that block, so it is not copied.
class ReceiveBlock {
 public:
  [[nodiscard]] size_t size() const { return block_.size(); }
  [[nodiscard]] size_t buffered() const { return end_ - begin_; }
  [[nodiscard]] const std::byte* data() const { return block_.data() + begin_; }

  /// The most that can be buffered without a move.
  [[nodiscard]] size_t capacity() const { return block_.size() - begin_; }

  /// Where the next bytes are to be received.
  [[nodiscard]] MutableBytes room() const { return block_.bytes().subspan(end_); }
  void add(size_t received) { end_ += received; }

  Buffer take(size_t count) {
    begin_ += count;
    return block_.slice(begin_ - count, count);
  }

  /// Puts what is buffered at the start of a block of that size: this one, if no slice shares it.
  void move_to(BufferPool& buffers, size_t block_bytes) {
    const bool reusable = block_.size() == block_bytes && block_.unique();
    Buffer target = reusable ? block_ : buffers.allocate(block_bytes);
    if (buffered() > 0) {
      std::memmove(target.data(), data(), buffered());
    }
    end_ = buffered();
    begin_ = 0;
    block_ = std::move(target);
  }

 private:
  Buffer block_;
  size_t begin_ = 0;
  size_t end_ = 0;
};

}  // namespace millrace
