#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/rig/trial.h"

namespace millrace::bench {

/// One value of a knob: what it does to a trial.
struct Choice {
  std::string label;
  SettingMap settings;
  std::optional<size_t> batch_bytes;
  std::optional<Duration> linger;
  uint64_t bytes = 0;  ///< The value, if the knob is a setting that takes a size.
};

/// Something to search. Choices that are neighbours behave most alike.
struct Knob {
  std::string name;
  std::vector<Choice> choices;
  size_t usual = 0;   ///< The default, or what the user's workload has.
  std::string fixed;  ///< Why there is only one choice.
};

/// A choice for each knob.
using Point = std::vector<size_t>;

/// The settings that are searched for one workload.
struct Space {
  /// The broker's `settings` stay as they are. Those of its `config` are where the search starts.
  static Result<Space> around(Trial base);

  [[nodiscard]] Point defaults() const;
  [[nodiscard]] Trial trial_at(const Point& point) const;

  /// What it changes, such as "batch size 64 KiB", or "defaults".
  [[nodiscard]] std::string label(const Point& point) const;

  /// The segment size is the last knob. It only tells once segments roll, so it is tried apart.
  [[nodiscard]] size_t segment_knob() const { return knobs.size() - 1; }

  /// The points that differ in one knob, other than the last, by a step or a stride.
  [[nodiscard]] std::vector<Point> neighbours(const Point& point) const;

  Trial base;
  Settings settings;  ///< Those of `base`.
  std::vector<Knob> knobs;
};

}  // namespace millrace::bench
