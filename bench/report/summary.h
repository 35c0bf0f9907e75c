#pragma once

#include "bench/report/report.h"

// From what the clients saw in a stage to its figures.

namespace millrace::bench {

/// Above this share of a CPU, a thread counts as the limit.
constexpr double kSaturatedCpuShare = 0.9;

/// Works out a stage's figures, and what their reader should be warned of.
RunReport summarise(const Workload& workload, const Measurement& measurement);

void add_final_sync(RunReport& run, Duration time);

RampStep ramp_step_of(const RunReport& run);

/// To follow "because".
std::string_view cause_of(Ending ending);

}  // namespace millrace::bench
