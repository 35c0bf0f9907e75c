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
  while (true) {
    const uint32_t changes = changes_;
    uint64_t start = claimed_;
    if ((start & kClosed) != 0) {
      return {};
    }
    const size_t rest = memory_.size() - place_of(start);
    const size_t gap = bytes > rest ? rest : 0;
    if (start + gap + bytes > recycled_ + memory_.size()) {
      if (!may_wait) {
        return {};
      }
      changes_.wait(changes);
    } else if (claimed_.compare_exchange_weak(start, start + gap + bytes)) {
      if (gap > 0) {
        size_at(place_of(start)) = static_cast<uint32_t>(gap) | kGap;
      }
      return memory_.subspan(place_of(start + gap), bytes);
    }
  }
}

void ByteRing::publish(MutableBytes entry) {
  size_at(entry.data() - memory_.data()) = static_cast<uint32_t>(entry.size());
}

void ByteRing::close() {
  claimed_ |= kClosed;
  wake_writers();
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
  wake_writers();
}

void ByteRing::wake_writers() {
  ++changes_;
  changes_.notify_all();
}

}  // namespace millrace::library
