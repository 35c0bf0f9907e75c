#pragma once

#include "cli/bench/flags.h"

// What the commands do once their flags are collected. kInvalidArgument means wrong usage.

namespace millrace::bench {

Result<void> bench_action(Flags flags);
Result<void> compare_action(const Flags& flags);
Result<void> tune_action(const Flags& typed);

}  // namespace millrace::bench
