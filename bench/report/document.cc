#include "bench/report/document.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "bench/report/text.h"
#include "core/base/logger.h"

namespace millrace::bench {
namespace {

bool is_blank(const Notes& notes) {
  return notes.lines.empty();
}
bool is_blank(const Table& table) {
  return table.rows.size() < 2;
}
bool is_blank(const HeatMap& map) {
  return map.cells.empty();
}
bool is_blank(const Chart& chart) {
  return std::ranges::all_of(chart.series, [](const Series& each) { return each.points.empty(); });
}

std::string heading(const std::string& title) {
  return title.empty() ? "" : printable(title) + '\n';
}

std::string block_text(const Notes& notes) {
  std::string text = heading(notes.title);
  for (const std::string& line : notes.lines) {
    text += (notes.title.empty() ? "" : "  ") + printable(line) + '\n';
  }
  return text;
}

std::string block_text(Table table) {
  for (TableRow& row : table.rows) {
    std::ranges::transform(row, row.begin(), printable);
  }
  const size_t words = table.ends_in_words ? table.rows.front().size() - 1 : SIZE_MAX;
  const auto to_the_right = [&](size_t column) {
    return column >= table.labels && column != words;
  };
  return table.is_detail ? "" : heading(table.title) + aligned_rows(table.rows, to_the_right);
}

std::string block_text(const HeatMap& map) {
  constexpr std::array kShades{"  ", "░░", "▒▒", "▓▓", "██"};
  Table table{fmt::format("{}, by {} (a fuller block is better)", map.title, map.columns.key),
              {{map.rows.key}}};
  for (const std::string& value : map.columns.values) {
    table.rows.front().push_back(value + "   ");
  }
  for (size_t row = 0; row < map.cells.size(); ++row) {
    table.rows.push_back({map.rows.values[row]});
    for (const std::optional<double>& cell : map.cells[row]) {
      const long shade = cell ? std::lround(map.heat(*cell) * (kShades.size() - 1)) : 0;
      table.rows.back().push_back(fmt::format("{} {}", map.cell_text(cell), kShades[shade]));
    }
  }
  return block_text(std::move(table));
}

std::string block_text(const Chart& /*chart*/) {
  return {};
}

}  // namespace

void Document::add(Block block) {
  if (!std::visit([](const auto& each) { return is_blank(each); }, block)) {
    blocks.push_back(std::move(block));
  }
}

std::string Document::text() const {
  std::string all;
  for (const Block& block : blocks) {
    const std::string part = std::visit([](const auto& each) { return block_text(each); }, block);
    all += (all.empty() || part.empty() ? "" : "\n") + part;
  }
  return all;
}

}  // namespace millrace::bench
