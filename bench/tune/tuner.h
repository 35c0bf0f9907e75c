#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/rig/rig.h"
#include "bench/tune/evidence.h"

namespace millrace::bench {

/// One run, as the report lists it.
struct TuningRun {
  std::string_view stage;  ///< "search", "race", "settle", "segments" or "confirm".
  Point point;
  Outcome outcome;
  uint64_t rolled_segments = 0;
  uint64_t deleted_segments = 0;
};

/// What the tuner has found, so far.
struct Tuning {
  Tuning(Space searched, Goal goal)
      : space(std::move(searched)),
        evidence(goal),
        chosen(space.defaults()),
        reasons(space.knobs.size()),
        segment_samples(space.knobs.back().choices.size()) {}

  Space space;
  Evidence evidence;  ///< Of the runs in which no segment had to be deleted.
  std::vector<TuningRun> runs;

  Point chosen;
  std::vector<std::string> reasons;     ///< For each knob's choice, or empty if it was not judged.
  std::vector<Sample> segment_samples;  ///< For each size, what the long run would show.
  double stored_bytes_per_s = 0;

  /// The last runs, made in turn, after the choice. With the defaults chosen they are the same.
  Sample confirmed;
  Sample confirmed_defaults;

  std::vector<DriveUse> drives;
  std::vector<std::string> warnings;
  std::string failure;  ///< Why it ended early, if it did.

  /// The confirming runs or, if there were none, all of that point.
  [[nodiscard]] Sample chosen_sample() const;
  [[nodiscard]] Sample default_sample() const;
  /// In all trials of one segment size.
  [[nodiscard]] std::pair<uint64_t, uint64_t> rolled_and_deleted(size_t size) const;
  [[nodiscard]] bool holds() const { return evidence.holds(chosen_sample()); }
};

constexpr Duration kBudgetMin = std::chrono::seconds(10);

/// The warm-up and the measured time that let a search of `budget` make some fifty runs.
void fit_run_times(Duration budget, Workload& workload);

/// Searches, tests each change against the default, tries segment sizes, and measures the winner
/// against the defaults. It stops starting runs in time to end by `deadline`. After a failure or an
/// interruption `tuning` has the best choice so far.
Result<void> tune(Rig& rig, const std::function<Instant()>& clock, Instant deadline,
                  const Logger& log, Tuning& tuning);

}  // namespace millrace::bench
