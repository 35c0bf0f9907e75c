#pragma once

#include <string>

#include "bench/report/report.h"

namespace millrace::bench {

/// Every run is under "runs". If they are of one trial, the median one is at the top level too.
std::string to_json(const Report& report);

}  // namespace millrace::bench
