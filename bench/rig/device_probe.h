#pragma once

#include <string>

#include "bench/report/usage.h"
#include "bench/rig/trial.h"

namespace millrace::bench {

/// Where, and how much at most, a probe may write. It leaves its file there.
struct ProbeGround {
  std::string directory;
  uint64_t bytes_max = 0;
  int cpu = 0;
};

/// Writes a new file in order for about `time`, as a log does, with 16 direct writes of 1 MiB in
/// flight and a final sync. Then it reads the file likewise, and times synced writes of 4 KiB.
Result<DeviceLimit> probe_device(const ProbeGround& ground, Duration time,
                                 const Progress& progress);

/// Writes `bytes` in the same way, going round in a file that is no larger than the ground allows.
Result<Precondition> precondition_device(const ProbeGround& ground, uint64_t bytes,
                                         const Progress& progress);

}  // namespace millrace::bench
