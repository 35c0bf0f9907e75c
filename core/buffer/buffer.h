#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "core/base/assert.h"
#include "core/base/bytes.h"

namespace millrace {

/// A counted reference to part of a block from a BufferPool.
///
/// Any shard may use the bytes while the reference lives. Only the pool's own shard may copy or
/// destroy the reference, which is why the count needs no atomics.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer& other) : block_(other.block_), bytes_(other.bytes_) {
    if (block_ != nullptr) {
      ++block_->references;
    }
  }
  Buffer(Buffer&& other) noexcept
      : block_(std::exchange(other.block_, nullptr)), bytes_(std::exchange(other.bytes_, {})) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(block_, other.block_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Buffer() {
    if (block_ != nullptr && --block_->references == 0) {
      recycle(*block_);
    }
  }

  [[nodiscard]] std::byte* data() const { return bytes_.data(); }
  [[nodiscard]] size_t size() const { return bytes_.size(); }
  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  [[nodiscard]] MutableBytes bytes() const { return bytes_; }

  /// Whether no other reference shares the block.
  [[nodiscard]] bool unique() const { return block_ != nullptr && block_->references == 1; }

  [[nodiscard]] Buffer slice(size_t start, size_t length) const {
    MR_ASSERT(start <= size() && length <= size() - start);
    Buffer part(*this);
    part.bytes_ = bytes_.subspan(start, length);
    return part;
  }

 private:
  friend class BufferPool;

  struct Slab;
  struct Block {
    Slab* slab = nullptr;
    uint32_t references = 0;
    bool is_copy = false;
  };

  Buffer(Block& block, MutableBytes bytes) : block_(&block), bytes_(bytes) {}
  static void recycle(Block& block);

  Block* block_ = nullptr;
  MutableBytes bytes_;
};

}  // namespace millrace
