#include "bench/rig/ramp.h"

#include <algorithm>

namespace millrace::bench {
namespace {

constexpr uint64_t kEqualSteps = 8;
constexpr size_t kRisingStepsMax = 20;
constexpr size_t kNarrowingSteps = 2;

std::optional<uint64_t> narrow(std::span<const RampStep> steps) {
  uint64_t held = 0;
  for (const RampStep& step : steps) {
    held = step.held ? std::max(held, step.rate) : held;
  }
  uint64_t above = UINT64_MAX;
  for (const RampStep& step : steps) {
    above = step.rate > held ? std::min(above, step.rate) : above;
  }
  if (above == UINT64_MAX || above - held < 2) {
    return std::nullopt;
  }
  return held + ((above - held) / 2);
}

}  // namespace

std::optional<uint64_t> next_ramp_rate(std::span<const RampStep> steps, uint64_t top,
                                       double unpaced_rate) {
  const size_t rising_max = top > 0 ? std::min(top, kEqualSteps) : kRisingStepsMax;
  const auto overload = std::ranges::find(steps, false, &RampStep::kept_up);
  const size_t rising = overload == steps.end()
                            ? rising_max
                            : std::min<size_t>(overload - steps.begin() + 1, rising_max);
  if (steps.size() >= rising) {
    return steps.size() < rising + kNarrowingSteps ? narrow(steps) : std::nullopt;
  }
  if (top > 0) {
    return top * (steps.size() + 1) / rising_max;
  }
  return steps.empty() ? std::max<uint64_t>(static_cast<uint64_t>(unpaced_rate) / kEqualSteps, 1)
                       : steps.back().rate + ((steps.back().rate + 1) / 2);
}

}  // namespace millrace::bench
