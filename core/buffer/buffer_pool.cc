#include "core/buffer/buffer_pool.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <new>
#include <vector>

namespace millrace {

/// Owns itself from BufferPool::slab_with_room() to BufferPool::unmap().
struct Buffer::Slab : ListHook<> {
  BufferPool* pool = nullptr;
  MutableBytes memory;
  size_t block_bytes = 0;
  std::vector<Block> blocks;
  std::vector<Block*> free;  ///< A stack, so that the warmest block goes out first.

  void divide(size_t bytes) {
    block_bytes = bytes;
    blocks.assign(memory.size() / bytes, Block{.slab = this});
    free.clear();
    std::for_each(blocks.rbegin(), blocks.rend(), [&](Block& block) { free.push_back(&block); });
  }

  [[nodiscard]] MutableBytes bytes_of(const Block& block) const {
    return memory.subspan((&block - blocks.data()) * block_bytes, block_bytes);
  }
};

namespace {

constexpr size_t kSlabBytes = BufferPool::kSlabBytes;

size_t size_class(size_t block_bytes) {
  return std::countr_zero(block_bytes / kBlockBytes);
}

// Huge pages make direct I/O cheap: the kernel pins one page, and the device gets one segment. But
// the first touch of one stalls the shard, in a virtual machine for milliseconds. So a light load,
// whose latency would show that, gets small ones: while the pool is small, and grows slowly.
constexpr size_t kSmallPoolBytes = 64 * kMiB;
constexpr std::chrono::milliseconds kSlowSlabInterval{40};
constexpr int kSlowSlabsAtOnce = 3;

// The first touch is on the shard's own pinned thread, which puts the pages on its NUMA node.
MutableBytes map_aligned(size_t bytes, bool huge) {
  void* const mapping =
      mmap(nullptr, bytes + kSlabBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) {
    throw std::bad_alloc();
  }
  const size_t lead = -reinterpret_cast<uintptr_t>(mapping) % kSlabBytes;
  std::byte* const start = static_cast<std::byte*>(mapping) + lead;
  if (lead > 0) {
    munmap(mapping, lead);
  }
  munmap(start + bytes, kSlabBytes - lead);
  madvise(start, bytes, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  ASAN_POISON_MEMORY_REGION(start, bytes);
  return {start, bytes};
}

}  // namespace

void Buffer::recycle(Block& block) {
  block.slab->pool->recycle(block);
}

BufferPool::Charge::Charge(BufferPool& pool, size_t bytes) : pool_(pool), bytes_(bytes) {
  pool_.used_ += bytes_;
  pool_.charged_ += bytes_;
  while (pool_.is_overgrown() && !pool_.empty_.empty()) {
    pool_.unmap(pool_.empty_.front());
  }
}

BufferPool::Charge::~Charge() {
  pool_.used_ -= bytes_;
  pool_.charged_ -= bytes_;
}

BufferPool::~BufferPool() {
  MR_ASSERT(used_ == 0);
  shrink();
}

size_t BufferPool::block_size_for(size_t bytes) {
  return bytes <= kSlabBytes ? std::bit_ceil(std::max(bytes, kBlockBytes))
                             : (bytes + kSlabBytes - 1) / kSlabBytes * kSlabBytes;
}

Buffer BufferPool::allocate(size_t bytes) {
  Slab& slab = slab_with_room(block_size_for(bytes));
  Buffer::Block& block = *slab.free.back();
  slab.free.pop_back();
  if (slab.free.empty()) {
    slab.unlink();
  }
  block.references = 1;
  used_ += slab.block_bytes;
  const MutableBytes memory = slab.bytes_of(block);
  ASAN_UNPOISON_MEMORY_REGION(memory.data(), memory.size());
  return {block, memory};
}

Buffer BufferPool::allocate_copy(size_t bytes) {
  Buffer buffer = allocate(bytes);
  buffer.block_->is_copy = true;
  copied_ += buffer.size();
  return buffer;
}

BufferPool::Slab& BufferPool::slab_with_room(size_t block_bytes) {
  const bool pooled = block_bytes <= kSlabBytes;
  if (pooled && !with_room_[size_class(block_bytes)].empty()) {
    return with_room_[size_class(block_bytes)].front();
  }

  Slab* slab = nullptr;
  if (pooled && !empty_.empty()) {
    slab = &empty_.pop_front();
  } else {
    const bool huge = !pooled || note_growth();
    const MutableBytes memory = map_aligned(std::max(block_bytes, kSlabBytes), huge);
    mapped_ += memory.size();
    slab = new Slab;
    slab->pool = this;
    slab->memory = memory;
  }
  if (slab->block_bytes != block_bytes) {
    slab->divide(block_bytes);
  }
  if (pooled) {
    with_room_[size_class(block_bytes)].push_front(*slab);
  }
  return *slab;
}

bool BufferPool::note_growth() {
  const auto now = std::chrono::steady_clock::now();
  const auto limit = now + kSlowSlabsAtOnce * kSlowSlabInterval;
  slow_again_at_ = std::clamp(slow_again_at_, now, limit) + kSlowSlabInterval;
  return slow_again_at_ > limit || mapped_ >= kSmallPoolBytes;
}

// Each size of block may have a slab that is nearly empty.
bool BufferPool::is_overgrown() const {
  return mapped_ + charged_ > budget_ + kSizeClasses * kSlabBytes;
}

void BufferPool::recycle(Buffer::Block& block) {
  Slab& slab = *block.slab;
  ASAN_POISON_MEMORY_REGION(slab.bytes_of(block).data(), slab.block_bytes);
  used_ -= slab.block_bytes;
  copied_ -= std::exchange(block.is_copy, false) ? slab.block_bytes : 0;
  slab.free.push_back(&block);
  if (slab.free.size() < slab.blocks.size()) {
    with_room_[size_class(slab.block_bytes)].push_front(slab);
  } else if (slab.block_bytes > kSlabBytes || is_overgrown()) {
    unmap(slab);
  } else {
    empty_.push_front(slab);
  }
}

void BufferPool::shrink() {
  while (!empty_.empty()) {
    unmap(empty_.front());
  }
}

void BufferPool::unmap(Slab& slab) {
  ASAN_UNPOISON_MEMORY_REGION(slab.memory.data(), slab.memory.size());
  munmap(slab.memory.data(), slab.memory.size());
  mapped_ -= slab.memory.size();
  delete &slab;
}

}  // namespace millrace
