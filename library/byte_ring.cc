#include "library/byte_ring.h"

#include <bit>

#include "core/base/assert.h"

namespace millrace::library {

ByteRing::ByteRing(MutableBytes memory) : memory_(memory), sizes_(memory.size() / kGranuleBytes) {
  MR_ASSERT(std::has_single_bit(memory.size()) && memory.size() <= kGiB);
}

MutableBytes ByteRing::claim(size_t bytes, bool may_wait) {
  MR_ASSERT(bytes > 0 && bytes <= entry_bytes_max());
  bytes = (bytes + kGranuleBytes - 1) / kGranuleBytes * kGranuleBytes;
  uint64_t start = claimed_;
  size_t gap = 0;
  const auto fits = [&] { return start + gap + bytes <= recycled_ + memory_.size(); };
  do {
    const size_t rest = memory_.size() - place_of(start);
    gap = bytes > rest ? rest : 0;
    if ((start & kClosed) != 0 || (!may_wait && !fits())) {
      return {};
    }
  } while (!claimed_.compare_exchange_weak(start, start + gap + bytes));

  // It waits with its place taken, or smaller entries could keep a large one out for ever.
  for (uint32_t recyclings = recyclings_; !fits(); recyclings = recyclings_) {
    recyclings_.wait(recyclings);
  }
  if (gap > 0) {
    size_at(place_of(start)) = static_cast<uint32_t>(gap) | kGap;
  }
  return memory_.subspan(place_of(start + gap), bytes);
}

void ByteRing::publish(MutableBytes entry) {
  size_at(entry.data() - memory_.data()) = static_cast<uint32_t>(entry.size());
}

void ByteRing::close() {
  claimed_ |= kClosed;
}

MutableBytes ByteRing::peek() {
  uint32_t size = size_at(place_of(taken_));
  if ((size & kGap) != 0) {
    take(memory_.last(size & ~kGap));
    size = size_at(0);
  }
  return memory_.subspan(place_of(taken_), size);
}

void ByteRing::take(MutableBytes entry) {
  size_at(place_of(taken_)).store(0, std::memory_order_relaxed);
  taken_ += entry.size();
}

void ByteRing::recycle() {
  recycled_ = taken_;
  ++recyclings_;
  recyclings_.notify_all();
}

}  // namespace millrace::library
