#include "bench/tune/evidence.h"

#include <algorithm>
#include <cmath>

#include "bench/load/cpu_time.h"

namespace millrace::bench {
namespace {

/// The noise that is assumed before any repeat, and how many repeats that belief is worth.
constexpr double kAssumedNoise = 0.05;
constexpr double kAssumedTailNoise = 0.2;
constexpr double kAssumedRepeats = 2;

constexpr double kSignificantErrors = 2;
/// Student's t at 95%, for the ten or so repeats that a search has.
constexpr double kSpreadErrors = 2.3;
/// How far a point may lag the best, as a logarithm, before a drifting machine cannot explain it.
constexpr double kWorthExploring = 0.15;
constexpr double kExplorersHope = 0.5;
constexpr double kTailMarginMax = 0.04;
constexpr double kMissPenalty = 1000;

double log_of(const Outcome& outcome, Quantity quantity) {
  return std::log(std::max(outcome.of(quantity), 1e-9));
}

double squared_deviations(const Sample& sample, Quantity quantity) {
  const double mean = std::log(typical(sample, quantity));
  double sum = 0;
  for (const Outcome& outcome : sample) {
    sum += std::pow(log_of(outcome, quantity) - mean, 2);
  }
  return sum;
}

double size_of(const Sample& sample) {
  return static_cast<double>(sample.size());
}

}  // namespace

double Outcome::of(Quantity quantity) const {
  if (quantity == Quantity::kThroughput) {
    return mb_per_s;
  }
  return quantity == Quantity::kLatency ? p99_us : cpu_s_per_gb;
}

double typical(const Sample& sample, Quantity quantity) {
  double sum = 0;
  for (const Outcome& outcome : sample) {
    sum += log_of(outcome, quantity);
  }
  return std::exp(sum / size_of(sample));
}

Outcome typical(const Sample& sample) {
  return {typical(sample, Quantity::kThroughput), typical(sample, Quantity::kLatency),
          typical(sample, Quantity::kCpu), keeps_up(sample)};
}

bool keeps_up(const Sample& sample) {
  return 2 * std::ranges::count(sample, true, &Outcome::kept_up) > std::ssize(sample);
}

Goal Goal::of(const Workload& workload, std::optional<Duration> max_p99) {
  const Quantity at_set_rate = max_p99 ? Quantity::kCpu : Quantity::kLatency;
  return {workload.is_paced() ? at_set_rate : Quantity::kThroughput,
          max_p99 ? std::optional(seconds(*max_p99) * 1e6) : std::nullopt};
}

Sample Evidence::at(const Point& point) const {
  const auto found = samples_.find(point);
  return found != samples_.end() ? found->second : Sample();
}

double Evidence::noise(Quantity quantity) const {
  const double assumed = quantity == Quantity::kLatency ? kAssumedTailNoise : kAssumedNoise;
  double squares = kAssumedRepeats * assumed * assumed;
  double repeats = kAssumedRepeats;
  for (const auto& [point, sample] : samples_) {
    if (std::ranges::all_of(sample, &Outcome::kept_up)) {
      squares += squared_deviations(sample, quantity);
      repeats += size_of(sample) - 1;
    }
  }
  return std::sqrt(squares / repeats);
}

double Evidence::log_mean(const Sample& sample, Quantity quantity, double hope) const {
  return std::log(typical(sample, quantity)) +
         (sign_of(quantity) * hope * noise(quantity) / std::sqrt(size_of(sample)));
}

// Caution stops at a small margin: a p99 that is mostly linger varies far less than others do.
bool Evidence::holds(const Sample& sample, double hope) const {
  const double tail = std::min(log_mean(sample, Quantity::kLatency, hope),
                               log_mean(sample, Quantity::kLatency, 0) + kTailMarginMax);
  return keeps_up(sample) && (!goal_.max_p99_us || tail <= std::log(*goal_.max_p99_us));
}

double Evidence::score(const Sample& sample, double hope) const {
  if (holds(sample, hope)) {
    return sign_of(goal_.quantity) * log_mean(sample, goal_.quantity, hope);
  }
  if (keeps_up(sample)) {
    return -kMissPenalty - log_mean(sample, Quantity::kLatency, hope / 2);
  }
  return (-2 * kMissPenalty) + log_mean(sample, Quantity::kThroughput, hope);
}

bool Evidence::beats(const Sample& one, const Sample& other) const {
  if (holds(one) != holds(other) || keeps_up(one) != keeps_up(other)) {
    return score(one, 0) > score(other, 0);
  }
  const double error =
      noise(deciding_quantity(one, other)) * std::sqrt((1 / size_of(one)) + (1 / size_of(other)));
  return score(one, 0) - score(other, 0) > kSignificantErrors * error;
}

Quantity Evidence::deciding_quantity(const Sample& one, const Sample& other) const {
  if (holds(one) && holds(other)) {
    return goal_.quantity;
  }
  return keeps_up(one) && keeps_up(other) ? Quantity::kLatency : Quantity::kThroughput;
}

std::pair<double, double> Evidence::spread(const Sample& sample, Quantity quantity) const {
  const double own =
      std::sqrt(squared_deviations(sample, quantity) / std::max(size_of(sample) - 1, 1.0));
  const double factor = std::exp(kSpreadErrors * std::max(own, noise(quantity)) *
                                 std::sqrt(1 + (1 / size_of(sample))));
  return {typical(sample, quantity) / factor, typical(sample, quantity) * factor};
}

Point Evidence::best() const {
  return std::ranges::max_element(samples_, {},
                                  [&](const auto& each) { return score(each.second, -1); })
      ->first;
}

std::optional<Point> Evidence::most_promising(const Space& space) const {
  std::optional<Point> chosen;
  double highest = score(at(best()), 0) - kWorthExploring;
  for (const auto& [point, sample] : samples_) {
    for (const Point& neighbour : space.neighbours(point)) {
      const double promise = score(sample, kExplorersHope);
      if (promise > highest && !samples_.contains(neighbour)) {
        chosen = neighbour;
        highest = promise;
      }
    }
  }
  return chosen;
}

std::vector<Point> Evidence::contenders(size_t count) const {
  std::vector<Point> points{best()};
  std::multimap<double, Point, std::greater<>> ranked;
  for (const auto& [point, sample] : samples_) {
    if (point != points.front() &&
        score(sample, kSignificantErrors) > score(at(points.front()), 0) - kWorthExploring) {
      ranked.emplace(score(sample, 1), point);
    }
  }
  for (auto next = ranked.begin(); next != ranked.end() && points.size() < count; ++next) {
    points.push_back(next->second);
  }
  return points;
}

}  // namespace millrace::bench
