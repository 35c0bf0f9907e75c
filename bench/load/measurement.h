#pragma once

#include <optional>

#include "bench/load/tally.h"
#include "core/base/time.h"

namespace millrace::bench {

enum class Ending { kOnTime, kInterrupted, kDiskFilling };

/// What one run saw. A run that ends during its warm-up reports that time instead.
struct Measurement {
  Tally produced;
  Tally consumed;
  Duration warmup{};
  Duration produce_time{};  ///< From the end of the warm-up to the last acknowledgement.
  Duration consume_time{};
  Duration overdue{};              ///< How far a paced producer was behind its schedule at the end.
  double generator_cpu_share = 0;  ///< Of its busiest shard.
  std::optional<Duration> server_cpu_time;
  Ending ending = Ending::kOnTime;
};

}  // namespace millrace::bench
