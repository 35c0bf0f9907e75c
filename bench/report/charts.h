#pragma once

#include <span>
#include <string>
#include <vector>

#include "bench/report/document.h"

namespace millrace::bench {

struct NamedRun {
  std::string name;
  const RunReport* run;
};

/// Throughput and the slowest acknowledgement over time, the percentile curves, and the ramps. More
/// runs than there are colours get several charts of each kind.
void add_charts(std::span<const NamedRun> runs, Document& document);

}  // namespace millrace::bench
