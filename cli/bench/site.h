#pragma once

#include "bench/rig/trial.h"
#include "cli/bench/flags.h"

namespace millrace::bench {

Result<Site> read_site(const Flags& flags);

}  // namespace millrace::bench
