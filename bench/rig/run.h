#pragma once

#include <vector>

#include "bench/rig/disk_guard.h"
#include "bench/rig/target.h"

namespace millrace::bench {

/// What a run finds ready.
struct Surroundings {
  const Site& site;
  const Target& target;
  const DiskGuard& disk;
  const std::vector<DriveUse>& drives;
  const Progress& progress;
};

/// Takes a new topic through the stages of the trial's course, and reads it back.
Result<RunReport> make_run(const Trial& trial, const Topic& topic, const Surroundings& around);

}  // namespace millrace::bench
