#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "library/completion.h"

namespace millrace::library {

/// Where blocked callers sleep. Those that come together mostly finish together, so they share a
/// futex: one system call wakes them all, and none takes the shard's CPU half way through.
class Waves {
 public:
  using Wave = std::optional<uint8_t>;  ///< None for a caller that does not block.

  // For a caller.

  [[nodiscard]] Wave join(const Caller& caller);
  void sleep_until_done(Wave wave, const Caller& caller);

  // For the shard.

  /// One of its callers is done.
  void mark(Wave wave) { marked_ |= wave ? uint64_t{1} << *wave : 0; }
  void wake_marked();

 private:
  std::array<std::atomic<uint32_t>, 64> wakes_{};
  alignas(64) std::atomic<uint32_t> joined_{0};
  alignas(64) uint64_t marked_ = 0;
};

}  // namespace millrace::library
