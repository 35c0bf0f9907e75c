#pragma once

#include <vector>

#include "bench/rig/trial.h"
#include "cli/bench/flags.h"

namespace millrace::bench {

/// One for each scenario at each point of the sweeps. With no flag that shapes a workload, and
/// `all_by_default`, the scenarios are the brief ones.
Result<std::vector<Trial>> read_trials(const Flags& flags, bool all_by_default);

}  // namespace millrace::bench
