#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/report/report.h"

namespace millrace::bench {

enum class Quantity { kThroughput, kLatency, kCpu };
inline constexpr std::array kQuantities{Quantity::kThroughput, Quantity::kLatency, Quantity::kCpu};

/// 1 if more is better, and otherwise -1.
constexpr double sign_of(Quantity quantity) {
  return quantity == Quantity::kThroughput ? 1 : -1;
}

/// Such as "MB/s".
std::string_view name_of(Quantity quantity);
std::string quantity_text(Quantity quantity, double value);

struct HeatAxis {
  std::string key;
  std::vector<std::string> values;
};

/// One figure over the values of two keys. With one key it has a single row without a name.
struct HeatMap {
  std::string title;
  Quantity quantity = Quantity::kThroughput;
  HeatAxis rows;
  HeatAxis columns;
  std::vector<std::vector<std::optional<double>>> cells;  ///< By row and column.

  /// From 0 for the worst cell to 1 for one that is as good as the best.
  [[nodiscard]] double heat(double value) const;

  [[nodiscard]] std::string cell_text(std::optional<double> cell) const;
};

/// Throughput and p99 of the median runs over the last two keys of a sweep, for each scenario and
/// each value of the other keys.
std::vector<HeatMap> heat_maps_of(std::span<const Repeats> trials);

}  // namespace millrace::bench
