#pragma once

#include <string>
#include <variant>
#include <vector>

#include "bench/report/heat_map.h"
#include "core/base/columns.h"

// What a command has to say, for a terminal and for a page alike. Every string is plain text.

namespace millrace::bench {

struct Notes {
  std::string title;
  std::vector<std::string> lines;
};

struct Table {
  std::string title;
  std::vector<TableRow> rows;  ///< The first has the headings.
  size_t labels = 1;           ///< How many columns of words come before the numbers.
  bool ends_in_words = false;
  bool is_detail = false;  ///< Too long for a terminal.
};

struct ChartAxis {
  enum class Scale {
    kLinear,
    kLogarithmic,
    kMicroseconds,  ///< Logarithmic too.
    kNines,         ///< A percentile, as its count of nines: 2 is p99.
  };
  std::string title;
  Scale scale = Scale::kLinear;
};

struct ChartPoint {
  double x = 0;
  double y = 0;
  std::string note;
};

struct Series {
  enum class Style { kLine, kDashes, kDots, kJoinedDots };
  std::string label;
  size_t colour = 0;
  Style style = Style::kLine;
  std::vector<ChartPoint> points;
};

struct Chart {
  std::string title;
  ChartAxis x;
  ChartAxis y;
  std::vector<Series> series;
};

struct Document {
  using Block = std::variant<Notes, Table, HeatMap, Chart>;

  /// Leaves out one that has nothing to show.
  void add(Block block);

  /// For a terminal, without charts and details.
  [[nodiscard]] std::string text() const;

  std::string title;
  std::vector<Block> blocks;
};

}  // namespace millrace::bench
