#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "core/base/time.h"

namespace millrace {

/// Lets a burst of each kind of line through, and then one for each interval. For any thread.
class LogThrottle {
 public:
  static constexpr int kBurst = 100;
  static constexpr std::chrono::seconds kInterval{1};

  /// As a Logger::Filter.
  std::optional<size_t> admit(const void* site, Instant now) {
    const std::scoped_lock lock(mutex_);
    Kind& kind = kinds_[site];
    const Instant rested_at = std::max(kind.rested_at, now) + kInterval;
    if (rested_at > now + kBurst * kInterval) {
      ++kind.dropped;
      return std::nullopt;
    }
    kind.rested_at = rested_at;
    return std::exchange(kind.dropped, 0);
  }

 private:
  struct Kind {
    Instant rested_at = Instant::min();  ///< When it may send a whole burst again.
    size_t dropped = 0;
  };

  std::mutex mutex_;
  std::map<const void*, Kind> kinds_;  ///< At most one for each format in the program.
};

}  // namespace millrace
