#pragma once

#include <map>
#include <optional>
#include <vector>

#include "bench/report/heat_map.h"
#include "bench/tune/space.h"

namespace millrace::bench {

/// What a run says about its settings.
struct Outcome {
  double mb_per_s = 0;
  double p99_us = 0;
  double cpu_s_per_gb = 0;
  bool kept_up = true;

  [[nodiscard]] double of(Quantity quantity) const;
};

/// Runs with the same settings.
using Sample = std::vector<Outcome>;

/// The geometric mean of a sample that is not empty.
double typical(const Sample& sample, Quantity quantity);

Outcome typical(const Sample& sample);

/// Whether most of its runs did.
bool keeps_up(const Sample& sample);

struct Goal {
  /// Throughput if the rate is free. At a set rate: CPU time under a p99, or else the p99 itself.
  static Goal of(const Workload& workload, std::optional<Duration> max_p99);

  Quantity quantity = Quantity::kThroughput;
  std::optional<double> max_p99_us;
};

/// All runs of a search, and what may be concluded from them. Noise is taken to be a factor with
/// the same spread at every point, so that each repeat anywhere sharpens every judgement.
class Evidence {
 public:
  explicit Evidence(Goal goal) : goal_(goal) {}

  void add(const Point& point, const Outcome& outcome) { samples_[point].push_back(outcome); }

  [[nodiscard]] const Goal& goal() const { return goal_; }
  [[nodiscard]] const std::map<Point, Sample>& samples() const { return samples_; }
  /// Empty if it has not been tried.
  [[nodiscard]] Sample at(const Point& point) const;

  /// The standard deviation of the logarithm of one run's figure.
  [[nodiscard]] double noise(Quantity quantity) const;

  /// Whether it keeps up, and its typical p99 is within the goal's.
  [[nodiscard]] bool holds(const Sample& sample) const { return holds(sample, 0); }

  /// Whether only `one` holds, or it is better by two standard errors.
  [[nodiscard]] bool beats(const Sample& one, const Sample& other) const;

  /// The one by which the two are compared.
  [[nodiscard]] Quantity deciding_quantity(const Sample& one, const Sample& other) const;

  /// Where 19 in 20 further runs should fall.
  [[nodiscard]] std::pair<double, double> spread(const Sample& sample, Quantity quantity) const;

  /// The best one even if its runs were lucky. There must be a run.
  [[nodiscard]] Point best() const;

  /// The untried neighbour of the best point that has one, unless that point is clearly beaten.
  [[nodiscard]] std::optional<Point> most_promising(const Space& space) const;

  /// Up to `count` that could be best if their runs were unlucky, and the best.
  [[nodiscard]] std::vector<Point> contenders(size_t count) const;

 private:
  /// `hope` shifts each mean towards the better by so many standard errors.
  [[nodiscard]] double log_mean(const Sample& sample, Quantity quantity, double hope) const;
  [[nodiscard]] bool holds(const Sample& sample, double hope) const;
  /// Higher is better. What does not hold ranks below all that does, by its p99.
  [[nodiscard]] double score(const Sample& sample, double hope) const;

  Goal goal_;
  std::map<Point, Sample> samples_;
};

}  // namespace millrace::bench
