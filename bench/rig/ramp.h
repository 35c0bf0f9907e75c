#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "bench/report/report.h"

namespace millrace::bench {

/// The rate of the step that follows `steps`, or none if the ramp is complete.
///
/// Given a `top` rate, it climbs there in eight equal steps. Otherwise it starts at an eighth of
/// `unpaced_rate` and rises by half each time. Either way it stops rising when the broker does not
/// keep up. Two more steps then narrow the gap above the highest that held the p99.
std::optional<uint64_t> next_ramp_rate(std::span<const RampStep> steps, uint64_t top,
                                       double unpaced_rate);

}  // namespace millrace::bench
