#pragma once

#include <string>

#include "bench/report/report.h"

namespace millrace::bench {

/// A header, and a row for each run in the order in which they were made.
std::string to_csv(const Report& report);

}  // namespace millrace::bench
