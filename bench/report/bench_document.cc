#include "bench/report/bench_document.h"

#include <algorithm>
#include <array>

#include "bench/load/cpu_time.h"
#include "bench/report/charts.h"
#include "bench/report/summary.h"
#include "bench/report/text.h"

namespace millrace::bench {
namespace {

using Rows = std::vector<TableRow>;

template <class Format>
std::string shown(const std::optional<double>& value, const Format& format) {
  return value ? format(*value) : std::string(kUnknown);
}

std::string times_text(double times) {
  return figure(times) + 'x';
}

void add_latencies(TableRow& row, const std::optional<Latency>& latency) {
  for (const auto quantile : {&Latency::p50, &Latency::p99, &Latency::p999, &Latency::max}) {
    row.emplace_back(latency ? microseconds_text(static_cast<double>(*latency.*quantile))
                             : kUnknown);
  }
}

void add_drive(const DriveUse& use, const Precondition* precondition, Notes& notes) {
  const Drive& drive = use.drive;
  std::vector<std::string> facts{drive.device, drive.model, drive.filesystem};
  if (!drive.write_cache.empty()) {
    facts.push_back(fmt::format("{} cache {} FUA", drive.write_cache,
                                drive.has_fua.value_or(false) ? "with" : "without"));
  }
  facts.push_back(size_text(static_cast<double>(drive.free_bytes)) + " free");
  std::erase(facts, "");
  notes.lines.push_back(fmt::format("Drive: {}: {}", drive.directory, fmt::join(facts, ", ")));
  if (precondition != nullptr) {
    notes.lines.push_back(
        fmt::format("  It was preconditioned with {}, at {} MB/s at first and {} at last",
                    size_text(static_cast<double>(precondition->bytes)),
                    figure(precondition->first_mb_per_s), figure(precondition->last_mb_per_s)));
  }
  if (use.limit) {
    notes.lines.push_back(fmt::format("  It writes {} MB/s, reads {} MB/s, and syncs 4 KiB in {}",
                                      figure(use.limit->write_mb_per_s),
                                      figure(use.limit->read_mb_per_s),
                                      microseconds_text(use.limit->synced_write_us)));
  }
}

Table figures_table(std::span<const Repeats> trials) {
  Rows rows{{"scenario", "", "MB/s", "records/s", "p50", "p99", "p99.9", "max", "errors",
             "CPU s/GB", "generator"}};
  for (const Repeats& trial : trials) {
    const RunReport& run = trial.median();
    std::string label = trial.label();
    const auto add = [&](std::string side, const Flow& flow) {
      const bool is_main = &flow == &run.main_flow();
      rows.push_back({std::exchange(label, ""), std::move(side), figure(flow.mb_per_s),
                      grouped(flow.records_per_s)});
      add_latencies(rows.back(), flow.latency_us);
      rows.back().insert(rows.back().end(), {grouped(static_cast<double>(flow.errors)),
                                             is_main ? shown(run.server_cpu_s_per_gb, figure) : "",
                                             is_main ? percent(run.generator_cpu_share) : ""});
    };
    if (run.backlog) {
      add("consume", run.consume);
      add("+ beside", run.backlog->beside_producers);
    }
    add("produce", run.produce);
    if (run.workload.consumers > 0 && !run.backlog) {
      add("consume", run.consume);
    }
  }
  return {"Results", std::move(rows), 2};
}

std::string read_back_text(const std::optional<ReadBack>& read_back) {
  if (!read_back) {
    return "no";
  }
  if (read_back->has_failed()) {
    return "FAILED";
  }
  if (read_back->audit.intact == 0) {
    return "nothing";
  }
  return fmt::format("intact, {} MB/s", figure(read_back->mb_per_s));
}

Table context_table(std::span<const Repeats> trials) {
  Rows rows{{"scenario", "of drive", "written", "batch", "flush", "read back", "likely limit"}};
  for (const Repeats& trial : trials) {
    const RunReport& run = trial.median();
    const Diagnosis& diagnosis = run.diagnosis;
    rows.push_back({trial.label(), shown(diagnosis.device_share, percent),
                    shown(diagnosis.write_amplification, times_text),
                    size_text(run.batches.value_bytes), shown(diagnosis.bytes_per_flush, size_text),
                    read_back_text(run.read_back), diagnosis.explanation});
  }
  return {"Context", std::move(rows), 1, true};
}

Table drives_table(std::span<const Repeats> trials) {
  Rows rows{
      {"scenario", "drive", "partitions", "MB/s", "device writes", "reads", "flushes/s", "busy"}};
  for (const Repeats& trial : trials) {
    const RunReport& run = trial.median();
    for (const DriveUse& use : run.usage.drives) {
      const Traffic traffic = use.traffic.value_or(Traffic{});
      const auto rate = [&](double amount) {
        return use.traffic ? std::optional(amount / run.usage.seconds) : std::nullopt;
      };
      if (run.usage.drives.size() > 1) {
        rows.push_back({trial.label(), use.drive.directory, std::to_string(use.partitions),
                        figure(use.record_share * run.main_flow().mb_per_s),
                        shown(rate(static_cast<double>(traffic.written_bytes) / 1e6), figure),
                        shown(rate(static_cast<double>(traffic.read_bytes) / 1e6), figure),
                        shown(rate(static_cast<double>(traffic.flushes)), grouped),
                        shown(rate(seconds(traffic.busy)), percent)});
      }
    }
  }
  return {"Drives", std::move(rows), 2};
}

Table shards_table(std::span<const Repeats> trials) {
  Rows rows{{"scenario", "node", "shard", "CPU", "requests/s", "appended MB/s", "written MB/s",
             "flushes/s"}};
  for (const Repeats& trial : trials) {
    const Usage& usage = trial.median().usage;
    for (const ShardUse& use : usage.shards) {
      const auto rate = [&](std::string_view name) {
        return static_cast<double>(use.count(name)) / usage.seconds;
      };
      rows.push_back({trial.label(), std::to_string(use.node), std::to_string(use.shard),
                      percent(use.cpu_share), grouped(rate("requests")),
                      figure(rate("appended_bytes") / 1e6), figure(rate("written_bytes") / 1e6),
                      grouped(rate("flushes"))});
    }
  }
  const bool is_detail = trials.size() > 1 || rows.size() == 2;
  return {.title = "Shards", .rows = std::move(rows), .is_detail = is_detail};
}

Table ramp_table(const Repeats& trial) {
  const RunReport& run = trial.median();
  Rows rows{{"asked records/s", "reached", "MB/s", "p50", "p99", "p99.9", "max", ""}};
  for (const RampStep& step : run.ramp->steps) {
    rows.push_back({grouped(static_cast<double>(step.rate)), grouped(step.records_per_s),
                    figure(step.mb_per_s)});
    add_latencies(rows.back(), step.latency_us);
    const std::string miss = step.kept_up ? "too slow" : "fell behind";
    const bool is_ours = step.generator_cpu_share > kSaturatedCpuShare;
    rows.back().push_back(step.held ? "" : miss + (is_ours ? "; the generator was busy" : ""));
  }
  const std::optional<uint64_t> highest = run.ramp->highest_rate;
  const std::string rate =
      highest ? grouped(static_cast<double>(*highest)) + " records/s is the highest rate that"
              : "no rate";
  return {
      fmt::format("{}: {} holds a p99 of {}", trial.label(), rate, time_text(run.workload.max_p99)),
      std::move(rows), 0, true};
}

/// Each path beside the first one of its workload.
Table io_paths_table(std::span<const Repeats> trials) {
  Rows rows{{"scenario", "MB/s", "p99", "CPU s/GB", "written", "read back MB/s", "its CPU s/GB"}};
  const auto figures_of = [](const RunReport& run) {
    using Figure = std::optional<double>;
    const std::optional<Latency>& latency = run.produce.latency_us;
    return std::array<Figure, 6>{run.main_flow().mb_per_s,
                                 latency ? Figure(latency->p99) : Figure(),
                                 run.server_cpu_s_per_gb,
                                 run.diagnosis.write_amplification,
                                 run.read_back ? Figure(run.read_back->mb_per_s) : Figure(),
                                 run.read_back ? run.read_back->server_cpu_s_per_gb : Figure()};
  };
  const RunReport* base = nullptr;
  for (const Repeats& trial : trials) {
    const RunReport& run = trial.median();
    if (run.point.empty() || run.point.back().first != kIoPathKey) {
      continue;
    }
    base = base == nullptr || base->point.back() == run.point.back() ? &run : base;
    TableRow& row = rows.emplace_back(TableRow{trial.label()});
    const std::array formats{figure, microseconds_text, figure, times_text, figure, figure};
    for (size_t column = 0; const std::optional<double> value : figures_of(run)) {
      const double usual = figures_of(*base)[column].value_or(0);
      row.push_back(shown(value, formats[column++]));
      row.back() +=
          base != &run && value && usual > 0 ? " (" + change_text(*value / usual) + ")" : "";
    }
  }
  return {"I/O paths", std::move(rows)};
}

Table workloads_table(std::span<const Repeats> trials) {
  Rows rows{{"scenario", "durability", "load", "settings"}};
  for (const Repeats& trial : trials) {
    const RunReport& run = trial.median();
    std::string settings;
    for (const auto& [name, value] : run.settings) {
      settings += fmt::format("{}={} ", name, value);
    }
    rows.push_back({trial.label(), run.durability, run.workload.describe(), settings});
  }
  return {.title = "Workloads", .rows = std::move(rows), .labels = 4, .is_detail = true};
}

std::string spread_text(const Repeats& trial) {
  std::vector<double> rates;
  std::vector<double> tails;
  for (const RunReport* run : trial.runs) {
    rates.push_back(run->main_flow().mb_per_s);
    if (run->produce.latency_us) {
      tails.push_back(static_cast<double>(run->produce.latency_us->p99));
    }
  }
  return fmt::format("the median of {} runs, which ranged from {} to {} MB/s{}", rates.size(),
                     figure(std::ranges::min(rates)), figure(std::ranges::max(rates)),
                     tails.empty() ? ""
                                   : fmt::format(", and in p99 from {} to {}",
                                                 microseconds_text(std::ranges::min(tails)),
                                                 microseconds_text(std::ranges::max(tails))));
}

void add_notes(const Repeats& trial, Notes& notes) {
  const RunReport& median = trial.median();
  const auto note = [&](std::string_view which, std::string_view words) {
    notes.lines.push_back(fmt::format("{}{}: {}", trial.label(), which, words));
  };
  if (trial.runs.size() > 1) {
    note("", spread_text(trial));
  }
  if (median.final_sync) {
    note("", fmt::format("{} MB/s counting a final sync of {} s",
                         figure(median.final_sync->mb_per_s), figure(median.final_sync->seconds)));
  }
  if (median.workload.course == Course::kRetention && !median.usage.shards.empty()) {
    note("", fmt::format("{} rolled and {} deleted",
                         counted(median.usage.count("rolled_segments"), "segment"),
                         median.usage.count("deleted_segments")));
  }
  for (size_t repeat = 0; const RunReport* run : trial.runs) {
    const std::string which = trial.runs.size() > 1 ? fmt::format(", run {}", ++repeat) : "";
    for (const std::string& warning : run->warnings) {
      note(which, "warning: " + warning);
    }
  }
}

}  // namespace

Notes describe_setup(const Setup& setup, std::span<const DriveUse> drives,
                     std::string_view durability) {
  const Host& host = setup.host;
  Notes notes{.lines = {fmt::format(
                  "Host: {}, {}, {} CPUs, {}, Linux {}", host.name, host.cpu_model, host.cpu_count,
                  size_text(static_cast<double>(host.memory_bytes)), host.kernel)}};
  for (size_t index = 0; index < drives.size(); ++index) {
    add_drive(drives[index],
              index < setup.preconditions.size() ? &setup.preconditions[index] : nullptr, notes);
  }
  const char* const own = setup.engine ? "none, but Millrace's library" : "Millrace";
  notes.lines.push_back(fmt::format(
      "Broker: {}, durability {}{}", setup.brokers.empty() ? own : setup.brokers.front(),
      durability,
      setup.security_protocol == "PLAINTEXT" ? "" : ", over " + setup.security_protocol));
  return notes;
}

Document document_of(const Report& report) {
  const std::vector<Repeats> trials = by_trial(report.runs);
  Document document{"Millrace benchmark"};
  document.add(
      describe_setup(report.setup, trials.front().median().usage.drives, report.durability()));
  document.add(figures_table(trials));
  document.add(context_table(trials));
  document.add(io_paths_table(trials));
  for (HeatMap& map : heat_maps_of(trials)) {
    document.add(std::move(map));
  }
  std::vector<NamedRun> medians;
  Notes notes{"Notes"};
  for (const Repeats& trial : trials) {
    medians.push_back({trial.label(), &trial.median()});
    add_notes(trial, notes);
  }
  add_charts(medians, document);
  for (const Repeats& trial : trials) {
    if (trial.median().ramp) {
      document.add(ramp_table(trial));
    }
  }
  for (const std::string& failure : report.failures) {
    notes.lines.push_back("failed: " + failure);
  }
  document.add(drives_table(trials));
  document.add(shards_table(trials));
  document.add(std::move(notes));
  document.add(workloads_table(trials));
  return document;
}

}  // namespace millrace::bench
