#include "bench/report/bench_document.h"
#include "bench/report/text.h"
#include "bench/tune/advice.h"
#include "bench/tune/segments.h"
#include "bench/tune/tuning_maps.h"
#include "bench/tune/tuning_report.h"

namespace millrace::bench {
namespace {

void add_figures(TableRow& row, const Sample& sample) {
  for (const Quantity quantity : kQuantities) {
    row.push_back(sample.empty() ? std::string(kUnknown)
                                 : quantity_text(quantity, typical(sample, quantity)));
  }
}

Table settings_table(const Tuning& tuning) {
  Table table{"Settings", {{"setting", "default", "chosen", "why"}}, 1, true};
  for (size_t index = 0; const Knob& knob : tuning.space.knobs) {
    table.rows.push_back({knob.name, knob.choices[knob.usual].label,
                          knob.choices[tuning.chosen[index]].label, reason_for(tuning, index)});
    ++index;
  }
  return table;
}

Table prediction_table(const Tuning& tuning) {
  Table table{"Predicted figures (19 in 20 runs should fall within the brackets)",
              {{"settings", "runs", "MB/s", "p99", "CPU s/GB"}}};
  const auto add = [&](std::string name, const Sample& sample) {
    table.rows.push_back({std::move(name), std::to_string(sample.size())});
    for (const Quantity quantity : kQuantities) {
      table.rows.back().push_back(prediction_text(tuning, sample, quantity));
    }
  };
  if (tuning.chosen != tuning.space.defaults()) {
    add("chosen", tuning.chosen_sample());
  }
  add("defaults", tuning.default_sample());
  return table;
}

Table frontier_table(const Tuning& tuning) {
  Table table{"The frontier: no other run had both a better p99 and a better " +
                  std::string(name_of(traded_quantity(tuning.evidence.goal()))),
              {{"settings", "runs", "MB/s", "p99", "CPU s/GB"}}};
  for (const Point& point : frontier_of(tuning.evidence)) {
    const Sample sample = tuning.evidence.at(point);
    table.rows.push_back({tuning.space.label(point), std::to_string(sample.size())});
    add_figures(table.rows.back(), sample);
  }
  return table;
}

Chart frontier_chart(const Tuning& tuning) {
  using enum Series::Style;
  constexpr size_t kGrey = 10;
  const Evidence& evidence = tuning.evidence;
  const Quantity traded = traded_quantity(evidence.goal());
  const auto dot = [&](const Point& point, const Sample& sample) {
    return ChartPoint{typical(sample, traded), typical(sample, Quantity::kLatency),
                      tuning.space.label(point)};
  };
  Series tried{"tried", kGrey, kDots};
  for (const auto& [point, sample] : evidence.samples()) {
    tried.points.push_back(dot(point, sample));
  }
  Series frontier{"frontier", 0, kJoinedDots};
  for (const Point& point : frontier_of(evidence)) {
    frontier.points.push_back(dot(point, evidence.at(point)));
  }
  Series limit{"the p99 to hold", kGrey, kDashes};
  if (const std::optional<double> most = evidence.goal().max_p99_us) {
    const auto [left, right] = std::ranges::minmax(tried.points, {}, &ChartPoint::x);
    limit.points = {{left.x, *most}, {right.x, *most}};
  }
  return {"The frontier",
          {std::string(name_of(traded))},
          {"p99", ChartAxis::Scale::kMicroseconds},
          {{"chosen", 2, kDots, {dot(tuning.chosen, tuning.chosen_sample())}},
           {"defaults", 3, kDots, {dot(tuning.space.defaults(), tuning.default_sample())}},
           std::move(frontier),
           std::move(tried),
           std::move(limit)}};
}

Table segments_table(const Tuning& tuning) {
  const double rate = tuning.stored_bytes_per_s;
  Table table{
      fmt::format("Segment sizes, on a node that stores {} MB/s and keeps {}", figure(rate / 1e6),
                  size_text(retained_bytes(tuning.space, rate))),
      {{"size", "MB/s", "p99", "CPU s/GB", "rolls/hour", "open files", "worst disk use", "trials"}},
      1,
      true};
  const std::vector<Choice>& sizes = tuning.space.knobs.back().choices;
  for (size_t size = 0; size < sizes.size() && rate > 0; ++size) {
    const SegmentCost cost = cost_of(tuning.space, sizes[size].bytes, rate);
    const auto [rolled, deleted] = tuning.rolled_and_deleted(size);
    const Sample& sample = tuning.segment_samples[size];
    TableRow& row = table.rows.emplace_back(TableRow{sizes[size].label});
    add_figures(row, sample);
    row.insert(
        row.end(),
        {figure(cost.rolls_per_hour), grouped(static_cast<double>(cost.open_files)),
         size_text(cost.worst_disk_bytes),
         sample.empty()
             ? (sizes.size() == 1 ? "none"
                                  : "none: too little time or room was left for it to roll")
             : fmt::format("{}, which rolled {} and deleted {}", sample.size(), rolled, deleted)});
  }
  return table;
}

Table runs_table(const Tuning& tuning) {
  Table table{.title = "All runs",
              .rows = {{"run", "stage", "settings", "MB/s", "p99", "CPU s/GB", ""}},
              .labels = 3,
              .is_detail = true};
  for (const TuningRun& run : tuning.runs) {
    table.rows.push_back(
        {std::to_string(table.rows.size()), std::string(run.stage), tuning.space.label(run.point)});
    add_figures(table.rows.back(), {run.outcome});
    table.rows.back().emplace_back(run.outcome.kept_up ? "" : "did not keep up");
  }
  return table;
}

}  // namespace

Document TuningReport::document() const {
  const Trial& base = tuning.space.base;
  Document document{"Millrace tuning"};
  Notes context = describe_setup(setup, tuning.drives, base.durability.value_or("fsync"));
  context.lines.push_back("Workload: " + base.workload.describe());
  document.add(std::move(context));
  document.add(Notes{"Verdict", verdict_of(tuning)});
  document.add(settings_table(tuning));
  document.add(prediction_table(tuning));
  for (HeatMap& map : heat_maps_of(tuning.space, tuning.evidence)) {
    document.add(std::move(map));
  }
  document.add(frontier_chart(tuning));
  document.add(frontier_table(tuning));
  document.add(segments_table(tuning));
  document.add(Notes{"Warnings", tuning.warnings});

  Notes use{"To use them",
            {"For the broker: " + broker_advice, "For producers, from " + client_file + ":"}};
  for (const auto& [name, value] : client_settings_of(tuning)) {
    use.lines.back() += fmt::format(" {}={}", name, value);
  }
  use.lines.push_back("To measure them again: " + bench_command);
  document.add(std::move(use));
  document.add(runs_table(tuning));
  return document;
}

}  // namespace millrace::bench
