#pragma once

#include "bench/report/report.h"

namespace millrace::bench {

/// Holds a stage's figures against its usage, and names what most likely limited it: "generator",
/// "rate", "cpu", "shard", "drive", "flush", "in-flight" or "unknown".
Diagnosis diagnose(const RunReport& run);

}  // namespace millrace::bench
