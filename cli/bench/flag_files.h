#pragma once

#include "cli/bench/flags.h"

namespace millrace::bench {

/// Where add_flag_files() puts the settings of --config, as if it were a flag like --set.
constexpr const char* kConfigSettings = "config settings";

/// Adds what the files of --workload and --config say, where no flag says otherwise.
Result<void> add_flag_files(Flags& flags);

}  // namespace millrace::bench
