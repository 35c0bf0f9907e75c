#pragma once

#include <optional>
#include <vector>

#include "bench/load/tally.h"
#include "core/base/time.h"

namespace millrace::bench {

enum class Ending { kOnTime, kInterrupted, kDiskFilling };

/// The counts at one moment of a stage, warm-up included.
struct Moment {
  Duration time{};  ///< Since the stage began.
  uint64_t produced_bytes = 0;
  uint64_t consumed_records = 0;
  uint64_t slowest_ack_us = 0;  ///< Since the moment before.
};

/// What one stage saw. One that ends during its warm-up reports that time instead.
struct Measurement {
  Tally produced;
  Tally consumed;
  Duration warmup{};
  Duration produce_time{};  ///< From the end of the warm-up to the last acknowledgement.
  Duration consume_time{};
  Duration overdue{};              ///< How far a paced producer was behind its schedule at the end.
  double generator_cpu_share = 0;  ///< Of its busiest thread.
  std::optional<Duration> server_cpu_time;
  std::vector<Moment> timeline;
  bool has_deleted = false;  ///< Segments, by retention.
  Ending ending = Ending::kOnTime;
};

}  // namespace millrace::bench
