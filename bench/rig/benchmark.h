#pragma once

#include <vector>

#include "bench/report/report.h"
#include "bench/rig/trial.h"

namespace millrace::bench {

struct BenchmarkPlan {
  static constexpr size_t kRunsMax = 10'000;

  Site site;
  std::vector<Trial> trials;  ///< One or more.
  size_t repeats = 1;
};

/// Makes a round of all trials for each repeat, so that a machine whose speed drifts treats them
/// alike. A trial of a sweep that fails is left out from then on; any other failure ends it all.
/// `report` keeps the runs that were made. See Rig::open() for what it takes over.
Result<void> run_benchmark(const BenchmarkPlan& plan, const Progress& progress, Report& report);

}  // namespace millrace::bench
