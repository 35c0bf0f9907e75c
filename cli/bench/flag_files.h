#pragma once

#include "cli/bench/flags.h"

namespace millrace::bench {

/// Adds what the files of --workload and --config say, where no flag says otherwise.
Result<void> add_flag_files(Flags& flags);

}  // namespace millrace::bench
