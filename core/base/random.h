#pragma once

#include <cstdint>

namespace millrace {

class Random {
 public:
  virtual ~Random() = default;

  /// 64 uniform bits. Not for the data path: the real source asks the kernel.
  virtual uint64_t next() = 0;
};

}  // namespace millrace
