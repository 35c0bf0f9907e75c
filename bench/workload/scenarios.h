#pragma once

#include <vector>

#include "bench/workload/workload.h"

namespace millrace::bench {

/// The named workloads, in the order in which they are run.
std::vector<Workload> scenarios();

/// Those that need one node, cut short enough for a first look at a machine.
std::vector<Workload> brief_scenarios();

}  // namespace millrace::bench
