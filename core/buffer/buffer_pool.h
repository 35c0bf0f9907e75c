#pragma once

#include <array>
#include <chrono>
#include <cstddef>

#include "core/base/bytes.h"
#include "core/base/intrusive_list.h"
#include "core/buffer/buffer.h"

namespace millrace {

/// One shard's block-aligned memory, and its share of the memory budget.
///
/// allocate() neither fails nor waits: the budget is kept by those who take on new work, which
/// look at used() first. That leaves the work that frees memory always able to finish.
class BufferPool {
 public:
  /// Blocks up to this size are cut from slabs, the size of a huge page. A larger one is mapped
  /// alone.
  static constexpr size_t kSlabBytes = 2 * kMiB;

  /// Memory that a library holds on the shard's behalf. It counts in used() while this lives.
  class Charge {
   public:
    Charge(BufferPool& pool, size_t bytes);
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;
    ~Charge();

   private:
    BufferPool& pool_;
    size_t bytes_;
  };

  explicit BufferPool(size_t budget_bytes) : budget_(budget_bytes) {}
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;
  /// Every Buffer and Charge must be gone.
  ~BufferPool();

  /// A block of block_size_for(bytes), with whatever it held before.
  [[nodiscard]] Buffer allocate(size_t bytes);

  /// The same, for a reader's copy of stored bytes. The block counts in copied() too.
  [[nodiscard]] Buffer allocate_copy(size_t bytes);

  /// The next power of two from kBlockBytes to kSlabBytes, and whole slabs beyond.
  [[nodiscard]] static size_t block_size_for(size_t bytes);

  [[nodiscard]] size_t budget() const { return budget_; }
  [[nodiscard]] size_t used() const { return used_; }
  [[nodiscard]] size_t copied() const { return copied_; }
  [[nodiscard]] size_t charged() const { return charged_; }
  [[nodiscard]] bool spent() const { return used_ >= budget_; }

  /// Gives empty slabs back to the kernel.
  void shrink();

 private:
  friend class Buffer;
  using Slab = Buffer::Slab;

  static constexpr size_t kSizeClasses = 10;
  static_assert(kBlockBytes << (kSizeClasses - 1) == kSlabBytes);

  Slab& slab_with_room(size_t block_bytes);
  /// Whether the new slab should be a huge page.
  [[nodiscard]] bool note_growth();
  [[nodiscard]] bool is_overgrown() const;
  void recycle(Buffer::Block& block);
  void unmap(Slab& slab);

  size_t budget_;
  size_t used_ = 0;
  size_t copied_ = 0;
  size_t charged_ = 0;
  size_t mapped_ = 0;
  std::chrono::steady_clock::time_point slow_again_at_;
  std::array<IntrusiveList<Slab>, kSizeClasses> with_room_;
  IntrusiveList<Slab> empty_;
};

}  // namespace millrace
