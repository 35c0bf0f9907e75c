#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <span>

#include "core/base/bytes.h"

namespace millrace {

/// Feeds any number of parts to vectored system calls that may each take only some of the bytes.
class IoVectors {
 public:
  explicit IoVectors(std::span<const Bytes> parts) : rest_(parts) { advance(0); }

  [[nodiscard]] bool done() const { return rest_.empty(); }
  [[nodiscard]] bool next_is_last() const { return rest_.size() <= vectors_.size(); }

  /// Good until it is called again.
  std::span<iovec> next() {
    const size_t count = std::min(rest_.size(), vectors_.size());
    for (size_t index = 0; index < count; ++index) {
      const Bytes part = rest_[index].subspan(index == 0 ? taken_ : 0);
      vectors_[index] = {const_cast<std::byte*>(part.data()), part.size()};
    }
    return std::span(vectors_).first(count);
  }

  void advance(size_t bytes) {
    taken_ += bytes;
    while (!rest_.empty() && taken_ >= rest_.front().size()) {
      taken_ -= rest_.front().size();
      rest_ = rest_.subspan(1);
    }
  }

 private:
  std::span<const Bytes> rest_;
  size_t taken_ = 0;  ///< Of the first of rest_.
  std::array<iovec, 128> vectors_;
};

}  // namespace millrace
