#pragma once

#include <memory>
#include <span>

#include "bench/report/report.h"
#include "bench/rig/trial.h"

namespace millrace::bench {

/// Runs trials on one site, each on a topic of its own. Destroying it cleans up.
class Rig {
 public:
  /// Makes ready for trials like `trials`, and preconditions the drives. It takes over the
  /// process's signals and the calling thread's affinity, and must be called before any other
  /// thread is started. `progress` must outlive it.
  static Result<std::unique_ptr<Rig>> open(Site site, std::span<const Trial> trials,
                                           const Progress& progress);

  virtual ~Rig() = default;

  [[nodiscard]] virtual const Setup& setup() const = 0;
  /// What a run may write to each data directory.
  [[nodiscard]] virtual uint64_t room_bytes() const = 0;

  /// Measures each drive, if the site allows it, for about `time`. Later runs are held against
  /// that.
  virtual void probe(Duration time) = 0;

  virtual Result<RunReport> run(const Trial& trial) = 0;
};

}  // namespace millrace::bench
