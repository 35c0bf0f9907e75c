#pragma once

#include <string>

#include "bench/report/report.h"

namespace millrace::bench {

/// Rises only if a name goes away or changes its meaning. docs/benchmarking.md lists the names.
constexpr int kJsonSchema = 1;

/// Every run is under "runs". If they share one workload, the median one is at the top level too.
std::string to_json(const Report& report);

}  // namespace millrace::bench
