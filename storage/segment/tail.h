#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/base/intrusive_list.h"
#include "core/buffer/buffer_pool.h"

namespace millrace {

class Tail;

/// A pooled block that mirrors a block-aligned range of a segment's file.
struct TailChunk : ListHook<> {
  Tail* tail = nullptr;
  uint64_t position = 0;
  Buffer buffer;

  [[nodiscard]] uint64_t end() const { return position + buffer.size(); }
};

/// Accounts for one shard's tails, and evicts chunks that are written, oldest first.
class TailCache {
 public:
  TailCache(BufferPool& buffers, size_t written_bytes_max)
      : buffers_(buffers), written_bytes_max_(written_bytes_max) {}

  /// Memory that only a write can free.
  [[nodiscard]] size_t unwritten_bytes() const { return unwritten_bytes_; }

  void evict_all();

  /// Evicts until `bytes` more fit in the budget, or nothing written is left.
  void make_room(size_t bytes);

 private:
  friend class Tail;

  void trim();

  BufferPool& buffers_;
  size_t written_bytes_max_;
  size_t written_bytes_ = 0;
  size_t unwritten_bytes_ = 0;
  IntrusiveList<TailChunk> written_;
};

/// The last bytes of a segment: both its write-behind buffer and the cache for its readers.
/// Bytes never change once appended, so they can be lent out while more follow.
class Tail {
 public:
  /// The file already holds the bytes before `end`.
  Tail(TailCache& cache, uint64_t end) : cache_(cache), begin_(end), end_(end) {}
  Tail(const Tail&) = delete;
  Tail& operator=(const Tail&) = delete;
  ~Tail();

  /// The file positions that are held. Unwritten bytes always are.
  [[nodiscard]] uint64_t begin() const { return begin_; }
  [[nodiscard]] uint64_t end() const { return end_; }

  void append(Bytes bytes);

  /// Moves an empty tail.
  void skip_to(uint64_t position) {
    MR_ASSERT(chunks_.empty());
    begin_ = end_ = position;
  }

  /// Supplies the bytes between the start of begin()'s block and begin(). A tail that starts in
  /// mid-block needs them before that block can be written.
  void restore_prefix(Bytes block);

  /// Lets the chunks that lie wholly before `position` be evicted.
  void mark_written(uint64_t position);

  /// Calls `visit(buffer, start, length)` for each piece of a held range, in order.
  template <class Visitor>
  void for_each(uint64_t from, uint64_t to, Visitor visit) const {
    MR_ASSERT(from >= to || (begin_ <= from && to <= end_));
    for (size_t index = find(from); from < to; ++index) {
      const TailChunk& chunk = *chunks_[index];
      const uint64_t until = std::min(to, chunk.end());
      visit(chunk.buffer, from - chunk.position, until - from);
      from = until;
    }
  }

  void copy(uint64_t from, MutableBytes into) const;

 private:
  friend class TailCache;

  [[nodiscard]] size_t find(uint64_t position) const;
  TailChunk& chunk_with_room(size_t wanted);
  void drop_first();

  TailCache& cache_;
  uint64_t begin_;
  uint64_t end_;
  std::vector<std::unique_ptr<TailChunk>> chunks_;  ///< Contiguous. The written ones come first.
  size_t written_chunks_ = 0;
};

}  // namespace millrace
