#include "bench/report/csv.h"

#include <fmt/format.h>

namespace millrace::bench {
namespace {

using CsvFields = std::vector<std::pair<std::string, std::string>>;

/// An apostrophe keeps a spreadsheet from taking the text for a formula.
std::string csv_text(std::string_view text) {
  const bool is_number = text.find_first_not_of("-.0123456789") == std::string_view::npos;
  std::string field = !is_number && text.find_first_of("=+-@\t\r") == 0 ? "'" : "";
  for (const char letter : text) {
    field.append(letter == '"' ? 2 : 1, letter);
  }
  return field.find_first_of(",\"\r\n") == std::string::npos ? field : '"' + field + '"';
}

std::string csv_number(std::optional<double> value) {
  return value ? fmt::format("{:.9g}", *value) : "";
}

void add_flow(CsvFields& fields, std::string_view side, const Flow& flow) {
  const auto add = [&](std::string_view name, std::string value) {
    fields.emplace_back(fmt::format("{}_{}", side, name), std::move(value));
  };
  const auto latency = [&](uint64_t Latency::* member) {
    return flow.latency_us ? std::to_string(*flow.latency_us.*member) : "";
  };
  add("mb_per_s", csv_number(flow.mb_per_s));
  add("records_per_s", csv_number(flow.records_per_s));
  add("errors", std::to_string(flow.errors));
  add("p50_us", latency(&Latency::p50));
  add("p99_us", latency(&Latency::p99));
  add("p999_us", latency(&Latency::p999));
  add("max_us", latency(&Latency::max));
}

CsvFields fields_of(const RunReport& run) {
  CsvFields fields{{"scenario", run.workload.name}};
  for (const auto& [key, value] : run.point) {
    if (key != "scenario" && key != "durability") {
      fields.emplace_back(csv_text(key), csv_text(value));
    }
  }
  fields.emplace_back("durability", run.durability);
  add_flow(fields, "produce", run.produce);
  add_flow(fields, "consume", run.consume);
  const std::optional<ReadBack>& read_back = run.read_back;
  const std::optional<bool> is_intact = read_back ? read_back->is_intact() : std::nullopt;
  fields.insert(fields.end(),
                {{"server_cpu_s_per_gb", csv_number(run.server_cpu_s_per_gb)},
                 {"generator_cpu_share", csv_number(run.generator_cpu_share)},
                 {"device_share", csv_number(run.diagnosis.device_share)},
                 {"write_amplification", csv_number(run.diagnosis.write_amplification)},
                 {"batch_bytes", csv_number(run.batches.value_bytes)},
                 {"bytes_per_flush", csv_number(run.diagnosis.bytes_per_flush)},
                 {"read_back_intact", is_intact ? fmt::to_string(*is_intact) : ""},
                 {"read_back_mb_per_s", read_back ? csv_number(read_back->mb_per_s) : ""},
                 {"bottleneck", std::string(run.diagnosis.bottleneck)},
                 {"warnings", csv_text(fmt::to_string(fmt::join(run.warnings, "; ")))}});
  return fields;
}

std::string csv_line(const CsvFields& fields, std::string CsvFields::value_type::* part) {
  std::string line;
  for (const auto& field : fields) {
    line += field.*part + ',';
  }
  line.back() = '\n';
  return line;
}

}  // namespace

std::string to_csv(const Report& report) {
  std::string text = csv_line(fields_of(report.runs.front()), &CsvFields::value_type::first);
  for (const RunReport& run : report.runs) {
    text += csv_line(fields_of(run), &CsvFields::value_type::second);
  }
  return text;
}

}  // namespace millrace::bench
