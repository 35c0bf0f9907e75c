#pragma once

#include <chrono>

#include "core/base/ids.h"

namespace millrace {

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

constexpr Instant kNever = Instant::max();

class Clock {
 public:
  virtual ~Clock() = default;

  /// Never goes back.
  [[nodiscard]] virtual Instant now() const = 0;

  /// The time of day. May jump either way.
  [[nodiscard]] virtual Timestamp wall_time() const = 0;
};

}  // namespace millrace
