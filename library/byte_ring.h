#pragma once

#include <atomic>
#include <vector>

#include "core/base/bytes.h"

namespace millrace::library {

/// A queue of entries of any size, which many threads write in place and one reads, without locks.
class ByteRing {
 public:
  /// Entries start at multiples of this, and their sizes are rounded up to it.
  static constexpr size_t kGranuleBytes = 128;

  /// Its size is a power of two, of at most 1 GiB.
  explicit ByteRing(MutableBytes memory);

  [[nodiscard]] size_t entry_bytes_max() const { return memory_.size() / 2; }

  // For any thread.

  /// Takes the next place in the queue, which publish() must then fill. Empty if the ring is
  /// closed, or if it is full and the caller will not wait.
  [[nodiscard]] MutableBytes claim(size_t bytes, bool may_wait);
  void publish(MutableBytes entry);

  void close();
  [[nodiscard]] bool is_closed() const { return (claimed_ & kClosed) != 0; }

  // For the reader.

  /// The first entry that has not been taken. Empty until that is published.
  [[nodiscard]] MutableBytes peek();
  void take(MutableBytes entry);

  /// Gives the memory of the taken entries back to the writers.
  void recycle();

  /// Whether it is closed, and every entry has been taken.
  [[nodiscard]] bool is_finished() const { return claimed_ == (taken_ | kClosed); }

 private:
  static constexpr uint64_t kClosed = uint64_t{1} << 63;
  static constexpr uint32_t kGap = uint32_t{1} << 31;

  [[nodiscard]] size_t place_of(uint64_t position) const { return position & (memory_.size() - 1); }
  [[nodiscard]] std::atomic<uint32_t>& size_at(size_t place) {
    return sizes_[place / kGranuleBytes];
  }

  const MutableBytes memory_;
  /// For each granule, the size of the published entry that starts there, or 0. kGap marks the
  /// bytes at the end that an entry did not fit into.
  std::vector<std::atomic<uint32_t>> sizes_;
  // Positions count bytes for ever: recycled_ <= taken_ <= claimed_.
  alignas(64) std::atomic<uint64_t> claimed_{0};
  alignas(64) std::atomic<uint64_t> recycled_{0};
  std::atomic<uint32_t> recyclings_{0};  ///< What writers wait on.
  alignas(64) uint64_t taken_ = 0;
};

}  // namespace millrace::library
