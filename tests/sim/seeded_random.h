#pragma once

#include <cstdint>
#include <string>

#include "core/base/random.h"
#include "core/base/time.h"

namespace millrace::sim {

/// SplitMix64. Unlike <random>'s distributions, it gives the same values with every library.
class SeededRandom final : public Random {
 public:
  explicit SeededRandom(uint64_t seed) : state_(seed) {}

  uint64_t next() override {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

  uint64_t below(uint64_t limit) { return next() % limit; }
  bool one_in(uint64_t cases) { return below(cases) == 0; }
  bool percent(uint64_t share) { return below(100) < share; }

  /// Both ends are included.
  uint64_t between(uint64_t low, uint64_t high) { return low + below(high - low + 1); }
  Duration between(Duration low, Duration high) {
    return low + Duration(below((high - low).count() + 1));
  }

  std::string bytes(size_t count) {
    std::string result;
    while (result.size() < count) {
      const uint64_t word = next();
      result.append(reinterpret_cast<const char*>(&word), sizeof(word));
    }
    result.resize(count);
    return result;
  }

 private:
  uint64_t state_;
};

}  // namespace millrace::sim
