#pragma once

#include <vector>

#include "bench/tune/evidence.h"

// Views of all that a search has tried.

namespace millrace::bench {

/// The batch size against each other knob that was searched, for the goal's figure and the p99. A
/// cell shows the best point that has its two values, and is empty if none was tried.
std::vector<HeatMap> heat_maps_of(const Space& space, const Evidence& evidence);

/// The figure that is traded against the p99: throughput or, at a set rate, CPU time.
Quantity traded_quantity(const Goal& goal);

/// The points that keep up and that no other beats in both, by rising p99.
std::vector<Point> frontier_of(const Evidence& evidence);

}  // namespace millrace::bench
