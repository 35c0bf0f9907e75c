#include "bench/tune/tuning_maps.h"

#include <algorithm>

namespace millrace::bench {
namespace {

HeatAxis axis_of(const Knob& knob) {
  HeatAxis axis{knob.name};
  std::ranges::transform(knob.choices, std::back_inserter(axis.values), &Choice::label);
  return axis;
}

HeatMap map_against_batch(const Space& space, const Evidence& evidence, size_t knob,
                          Quantity quantity) {
  HeatMap map{std::string(name_of(quantity)), quantity, axis_of(space.knobs[knob]),
              axis_of(space.knobs[0])};
  map.cells.assign(map.rows.values.size(),
                   std::vector<std::optional<double>>(map.columns.values.size()));
  std::map<std::pair<size_t, size_t>, Evidence> by_cell;
  for (const auto& [point, sample] : evidence.samples()) {
    for (const Outcome& outcome : sample) {
      by_cell.try_emplace({point[knob], point[0]}, evidence.goal())
          .first->second.add(point, outcome);
    }
  }
  for (const auto& [cell, within] : by_cell) {
    map.cells[cell.first][cell.second] = typical(within.at(within.best()), quantity);
  }
  return map;
}

}  // namespace

std::vector<HeatMap> heat_maps_of(const Space& space, const Evidence& evidence) {
  std::vector<HeatMap> maps;
  for (size_t knob = 1; knob < space.segment_knob(); ++knob) {
    if (space.knobs[knob].choices.size() > 1 ||
        (maps.empty() && knob + 1 == space.segment_knob())) {
      for (const Quantity quantity : {traded_quantity(evidence.goal()), Quantity::kLatency}) {
        maps.push_back(map_against_batch(space, evidence, knob, quantity));
      }
    }
  }
  return maps;
}

Quantity traded_quantity(const Goal& goal) {
  return goal.quantity == Quantity::kThroughput ? Quantity::kThroughput : Quantity::kCpu;
}

std::vector<Point> frontier_of(const Evidence& evidence) {
  std::vector<Point> points;
  for (const auto& [point, sample] : evidence.samples()) {
    if (keeps_up(sample)) {
      points.push_back(point);
    }
  }
  std::ranges::sort(points, {}, [&](const Point& point) {
    return typical(evidence.at(point), Quantity::kLatency);
  });
  const Quantity traded = traded_quantity(evidence.goal());
  std::vector<Point> frontier;
  double best = -std::numeric_limits<double>::infinity();
  for (const Point& point : points) {
    if (const double merit = sign_of(traded) * typical(evidence.at(point), traded); merit > best) {
      best = merit;
      frontier.push_back(point);
    }
  }
  return frontier;
}

}  // namespace millrace::bench
