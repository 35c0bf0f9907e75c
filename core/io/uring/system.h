#pragma once

#include <chrono>
#include <random>

#include "core/base/random.h"
#include "core/base/time.h"

namespace millrace {

class SystemClock final : public Clock {
 public:
  [[nodiscard]] Instant now() const override { return std::chrono::steady_clock::now(); }

  [[nodiscard]] Timestamp wall_time() const override {
    const auto since_1970 = std::chrono::system_clock::now().time_since_epoch();
    return {std::chrono::duration_cast<std::chrono::milliseconds>(since_1970).count()};
  }
};

class SystemRandom final : public Random {
 public:
  uint64_t next() override { return std::uniform_int_distribution<uint64_t>()(device_); }

 private:
  std::random_device device_;
};

}  // namespace millrace
