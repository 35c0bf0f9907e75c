#include "bench/page/page.h"

#include <array>

#include "bench/page/template.h"
#include "bench/report/json_parts.h"

namespace millrace::bench {
namespace {

constexpr std::string_view kDataMark = "@DOCUMENT@";

Json block_json(const Notes& notes) {
  return {{"kind", "notes"}, {"title", notes.title}, {"lines", notes.lines}};
}

Json block_json(const Table& table) {
  return {{"kind", "table"},
          {"title", table.title},
          {"rows", table.rows},
          {"labels", table.labels},
          {"endsInWords", table.ends_in_words}};
}

Json block_json(const HeatMap& map) {
  const auto cell_json = [&](const std::optional<double>& cell) {
    return Json{{"text", map.cell_text(cell)}, {"heat", cell ? Json(map.heat(*cell)) : Json()}};
  };
  Json json = json_of(map);
  json["kind"] = "heatMap";
  json["cells"] =
      json_array(map.cells, [&](const auto& row) { return json_array(row, cell_json); });
  return json;
}

Json axis_json(const ChartAxis& axis) {
  constexpr std::array kScales{"linear", "logarithmic", "microseconds", "nines"};
  return {{"title", axis.title}, {"scale", kScales.at(static_cast<size_t>(axis.scale))}};
}

Json block_json(const Chart& chart) {
  constexpr std::array kStyles{"line", "dashes", "dots", "joinedDots"};
  const auto point_json = [](const ChartPoint& point) {
    return Json{{"x", point.x}, {"y", point.y}, {"note", point.note}};
  };
  const auto series_json = [&](const Series& series) {
    return Json{{"label", series.label},
                {"colour", series.colour},
                {"style", kStyles.at(static_cast<size_t>(series.style))},
                {"points", json_array(series.points, point_json)}};
  };
  return {{"kind", "chart"},
          {"title", chart.title},
          {"x", axis_json(chart.x)},
          {"y", axis_json(chart.y)},
          {"series", json_array(chart.series, series_json)}};
}

}  // namespace

std::string to_html(const Document& document) {
  const Json blocks = json_array(document.blocks, [](const Document::Block& block) {
    return std::visit([](const auto& each) { return block_json(each); }, block);
  });
  // Only a "<" can end the script element that holds the data, or open a comment in it.
  std::string data;
  for (const char letter : json_line({{"title", document.title}, {"blocks", blocks}})) {
    data += letter == '<' ? "\\u003c" : std::string_view(&letter, 1);
  }
  std::string page(kPageTemplate);
  return page.replace(page.find(kDataMark), kDataMark.size(), data);
}

}  // namespace millrace::bench
