#pragma once

#include <string>

#include "bench/report/report.h"

namespace millrace::bench {

/// For a terminal: the setting, a row for each workload's median run, and the warnings.
std::string to_table(const Report& report);

}  // namespace millrace::bench
