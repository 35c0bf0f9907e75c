#include "bench/report/charts.h"

#include <algorithm>
#include <cmath>

#include "bench/load/cpu_time.h"
#include "bench/report/text.h"

namespace millrace::bench {
namespace {

using Scale = ChartAxis::Scale;
using Style = Series::Style;

constexpr size_t kColours = 10;
constexpr size_t kChartedRunsMax = 100;
/// Runs whose rates differ more than this share a logarithmic axis.
constexpr double kLinearRangeMax = 20;

template <class Value>
std::vector<ChartPoint> over_time(const RunReport& run, Value TimelinePoint::* member) {
  std::vector<ChartPoint> points;
  points.reserve(run.timeline.size());
  for (const TimelinePoint& point : run.timeline) {
    points.push_back({point.seconds - run.warmup_seconds, static_cast<double>(point.*member)});
  }
  return std::ranges::any_of(points, std::identity(), &ChartPoint::y) ? points
                                                                      : std::vector<ChartPoint>();
}

Chart throughput_chart(std::span<const NamedRun> runs) {
  const auto [slowest, fastest] = std::ranges::minmax_element(
      runs, {}, [](const NamedRun& each) { return each.run->main_flow().mb_per_s; });
  const bool is_wide =
      fastest->run->main_flow().mb_per_s > kLinearRangeMax * slowest->run->main_flow().mb_per_s;
  Chart chart{"Throughput over time",
              {"seconds since the warm-up"},
              {"MB/s", is_wide ? Scale::kLogarithmic : Scale::kLinear}};
  for (size_t colour = 0; const auto& [name, run] : runs) {
    const bool reads = run->workload.course == Course::kBacklog;
    chart.series.push_back({name, colour++, Style::kLine,
                            over_time(*run, reads ? &TimelinePoint::consume_mb_per_s
                                                  : &TimelinePoint::produce_mb_per_s)});
  }
  return chart;
}

Chart stall_chart(std::span<const NamedRun> runs) {
  Chart chart{"Slowest acknowledgement over time",
              {"seconds since the warm-up"},
              {"latency", Scale::kMicroseconds}};
  for (size_t colour = 0; const auto& [name, run] : runs) {
    chart.series.push_back(
        {name, colour++, Style::kLine, over_time(*run, &TimelinePoint::slowest_ack_us)});
  }
  return chart;
}

/// As far as the histogram has values for.
std::vector<ChartPoint> percentile_curve(const Flow& flow) {
  constexpr int kPointsPerNine = 12;
  constexpr double kNinesMax = 5;
  double total = 0;
  for (const Histogram::Bucket& bucket : flow.histogram_us) {
    total += static_cast<double>(bucket.count);
  }
  std::vector<ChartPoint> points;
  double seen = 0;
  double nines = 0;
  for (const Histogram::Bucket& bucket : flow.histogram_us) {
    seen += static_cast<double>(bucket.count);
    while (nines <= std::min(std::log10(total), kNinesMax) &&
           1 - std::pow(10, -nines) <= seen / total) {
      points.push_back({nines, static_cast<double>(bucket.value)});
      nines = static_cast<double>(points.size()) / kPointsPerNine;
    }
  }
  return points;
}

Chart percentile_chart(std::span<const NamedRun> runs) {
  Chart chart{
      "Latency by percentile", {"percentile", Scale::kNines}, {"latency", Scale::kMicroseconds}};
  for (size_t colour = 0; const auto& [name, run] : runs) {
    chart.series.push_back({name, colour, Style::kLine, percentile_curve(run->produce)});
    chart.series.push_back(
        {name + ", end to end", colour++, Style::kDashes, percentile_curve(run->consume)});
  }
  return chart;
}

Chart ramp_chart(std::span<const NamedRun> runs) {
  Chart chart{"Latency as the rate rises", {"records/s"}, {"latency", Scale::kMicroseconds}};
  for (size_t colour = 0; const auto& [name, run] : runs) {
    if (run->ramp && !run->ramp->steps.empty()) {
      Series median{name + ", p50", colour, Style::kDashes};
      Series tail{name + ", p99", colour, Style::kJoinedDots};
      for (const RampStep& step : run->ramp->steps) {
        const std::string note = grouped(static_cast<double>(step.rate)) + " asked for";
        median.points.push_back(
            {step.records_per_s, static_cast<double>(step.latency_us.p50), note});
        tail.points.push_back({step.records_per_s, static_cast<double>(step.latency_us.p99), note});
      }
      const double limit_us = seconds(run->workload.max_p99) * 1e6;
      const double top = std::ranges::max(tail.points, {}, &ChartPoint::x).x;
      if (chart.series.empty()) {
        chart.series.push_back(
            {"the p99 to hold", kColours, Style::kDashes, {{0, limit_us}, {top, limit_us}}});
      }
      chart.series.insert(chart.series.end(), {std::move(tail), std::move(median)});
    }
    ++colour;
  }
  return chart;
}

}  // namespace

void add_charts(std::span<const NamedRun> runs, Document& document) {
  if (runs.size() > kChartedRunsMax) {
    runs = runs.first(kChartedRunsMax);
  }
  for (size_t first = 0; first < runs.size(); first += kColours) {
    const std::span some = runs.subspan(first, std::min(kColours, runs.size() - first));
    for (const auto make : {throughput_chart, percentile_chart, ramp_chart, stall_chart}) {
      document.add(make(some));
    }
  }
}

}  // namespace millrace::bench
