#include "bench/report/table.h"

#include <algorithm>

#include "core/base/logger.h"

namespace millrace::bench {
namespace {

using Row = std::vector<std::string>;

constexpr size_t kTextColumns = 2;
constexpr std::string_view kUnknown = "-";

/// Such as 1,234,567.
std::string grouped(double value) {
  std::string text = fmt::format("{:.0f}", value);
  for (size_t end = text.size(); end > 3; end -= 3) {
    text.insert(end - 3, 1, ',');
  }
  return text;
}

/// With three significant digits, or all that come before the point.
std::string figure(double value) {
  return value >= 100 ? grouped(value) : fmt::format("{:.{}f}", value, value >= 10 ? 1 : 2);
}

std::string time_text(uint64_t microseconds) {
  const auto value = static_cast<double>(microseconds);
  if (value < 1e3) {
    return fmt::format("{} us", microseconds);
  }
  return value < 1e6 ? figure(value / 1e3) + " ms" : figure(value / 1e6) + " s";
}

Row row_of(std::string_view scenario, std::string_view side, const Flow& flow) {
  Row row{std::string(scenario), std::string(side), figure(flow.mb_per_s),
          grouped(flow.records_per_s)};
  for (const auto quantile : {&Latency::p50, &Latency::p99, &Latency::p999, &Latency::max}) {
    row.emplace_back(flow.latency_us ? time_text(*flow.latency_us.*quantile) : kUnknown);
  }
  row.push_back(grouped(static_cast<double>(flow.errors)));
  return row;
}

void add_rows(const RunReport& run, std::vector<Row>& rows) {
  Row& row = rows.emplace_back(row_of(run.workload.name, "produce", run.produce));
  row.emplace_back(run.server_cpu_s_per_gb ? figure(*run.server_cpu_s_per_gb) : kUnknown);
  row.push_back(fmt::format("{:.0f}%", 100 * run.generator_cpu_share));
  if (run.workload.consumers > 0) {
    rows.push_back(row_of("", "consume", run.consume));
  }
}

std::string aligned(const std::vector<Row>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      text += column < kTextColumns ? fmt::format("{:<{}} ", row[column], widths[column])
                                    : fmt::format("  {:>{}}", row[column], widths[column]);
    }
    text += '\n';
  }
  return text;
}

std::string notes_on(std::span<const RunReport> repeats) {
  const RunReport& median = median_run(repeats);
  const std::string& name = median.workload.name;
  std::string text;
  if (repeats.size() > 1) {
    const auto [slowest, fastest] = std::ranges::minmax_element(
        repeats, {}, [](const RunReport& run) { return run.produce.mb_per_s; });
    text += fmt::format("{}: the median of {} runs, which ranged from {} to {} MB/s\n", name,
                        repeats.size(), figure(slowest->produce.mb_per_s),
                        figure(fastest->produce.mb_per_s));
  }
  if (median.final_sync) {
    text += fmt::format("{}: {} MB/s counting a final sync of {} s\n", name,
                        figure(median.final_sync->mb_per_s), figure(median.final_sync->seconds));
  }
  for (size_t repeat = 0; repeat < repeats.size(); ++repeat) {
    const std::string which = repeats.size() > 1 ? fmt::format(", run {}", repeat + 1) : "";
    for (const std::string& warning : repeats[repeat].warnings) {
      text += fmt::format("{}{}: warning: {}\n", name, which, warning);
    }
  }
  return text;
}

}  // namespace

std::string to_table(const Report& report) {
  std::vector<Row> rows{{"scenario", "", "MB/s", "records/s", "p50", "p99", "p99.9", "max",
                         "errors", "CPU s/GB", "generator"}};
  std::string notes;
  for (const auto repeats : by_workload(report.runs)) {
    add_rows(median_run(repeats), rows);
    notes += notes_on(repeats);
  }
  const char* const own = report.engine ? "none, but Millrace's library" : "Millrace";
  return fmt::format("Host: {}, {} CPUs, Linux {}\nBroker: {}, durability {}\n\n{}{}{}",
                     printable(report.host.cpu_model), report.host.cpu_count,
                     printable(report.host.kernel),
                     report.brokers.empty() ? own : printable(report.brokers.front()),
                     report.durability, aligned(rows), notes.empty() ? "" : "\n", notes);
}

}  // namespace millrace::bench
