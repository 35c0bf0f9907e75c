#include "bench/report/heat_map.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "bench/report/text.h"

namespace millrace::bench {
namespace {

size_t place_in(HeatAxis& axis, const std::pair<std::string, std::string>& coordinate) {
  axis.key = coordinate.first;
  const auto found = std::ranges::find(axis.values, coordinate.second);
  if (found != axis.values.end()) {
    return found - axis.values.begin();
  }
  axis.values.push_back(coordinate.second);
  return axis.values.size() - 1;
}

void add_cell(std::vector<HeatMap>& maps, const RunReport& run, Quantity quantity, double value) {
  const size_t shown = std::min<size_t>(run.point.size(), 2);
  const GridPoint others(run.point.begin(), run.point.end() - static_cast<ptrdiff_t>(shown));
  const bool shows_scenario = std::ranges::count(std::span(run.point).last(shown), "scenario",
                                                 &GridPoint::value_type::first) > 0;
  const std::string title = fmt::format(
      "{}, {}", label_of(shows_scenario ? Workload{.name = "scenarios"} : run.workload, others),
      name_of(quantity));
  const auto found = std::ranges::find(maps, title, &HeatMap::title);
  HeatMap& map = found != maps.end() ? *found : maps.emplace_back(HeatMap{title, quantity});

  const size_t row =
      place_in(map.rows, shown == 2 ? run.point[others.size()] : GridPoint::value_type{});
  const size_t column = place_in(map.columns, run.point.back());
  map.cells.resize(map.rows.values.size());
  for (auto& cells : map.cells) {
    cells.resize(map.columns.values.size());
  }
  map.cells[row][column] = value;
}

}  // namespace

std::string_view name_of(Quantity quantity) {
  constexpr std::array kNames{"MB/s", "p99", "CPU s/GB"};
  return kNames.at(static_cast<size_t>(quantity));
}

std::string quantity_text(Quantity quantity, double value) {
  return quantity == Quantity::kLatency ? microseconds_text(value) : figure(value);
}

// The scale is logarithmic and spans a factor of two at least, so that noise does not glow.
double HeatMap::heat(double value) const {
  const auto merit = [&](double figure) {
    return sign_of(quantity) * std::log2(std::max(figure, 1e-9));
  };
  double best = merit(value);
  double worst = best;
  for (const auto& row : cells) {
    for (const std::optional<double>& cell : row) {
      best = std::max(best, merit(cell.value_or(value)));
      worst = std::min(worst, merit(cell.value_or(value)));
    }
  }
  return 1 - ((best - merit(value)) / std::max(best - worst, 1.0));
}

std::string HeatMap::cell_text(std::optional<double> cell) const {
  return cell ? quantity_text(quantity, *cell) : std::string(kUnknown);
}

std::vector<HeatMap> heat_maps_of(std::span<const Repeats> trials) {
  std::vector<HeatMap> maps;
  for (const Repeats& trial : trials) {
    const RunReport& run = trial.median();
    if (run.point.empty() || run.point.back().first == kIoPathKey) {
      continue;
    }
    add_cell(maps, run, Quantity::kThroughput, run.main_flow().mb_per_s);
    if (run.produce.latency_us) {
      add_cell(maps, run, Quantity::kLatency, static_cast<double>(run.produce.latency_us->p99));
    }
  }
  return maps;
}

}  // namespace millrace::bench
