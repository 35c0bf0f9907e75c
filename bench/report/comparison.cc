#include "bench/report/comparison.h"

#include <algorithm>

#include "bench/report/charts.h"
#include "bench/report/result_file.h"
#include "bench/report/text.h"

namespace millrace::bench {
namespace {

/// One file's repeats of one trial.
struct Entry {
  const ResultFile* file;
  Repeats repeats;

  [[nodiscard]] const std::map<std::string, std::string>& workload() const {
    return file->workloads[repeats.runs.front() - file->runs.data()];
  }
};

struct Lineup {
  std::string label;
  std::vector<Entry> entries;
};

/// Trials go together by their labels or, if every file has just one, regardless.
std::vector<Lineup> line_up(std::span<const ResultFile> files) {
  const bool are_single = std::ranges::all_of(
      files, [](const ResultFile& file) { return by_trial(file.runs).size() == 1; });
  std::vector<Lineup> lineups;
  for (const ResultFile& file : files) {
    for (Repeats& repeats : by_trial(file.runs)) {
      const std::string label = repeats.label();
      const auto found =
          are_single ? lineups.begin() : std::ranges::find(lineups, label, &Lineup::label);
      Lineup& lineup = found != lineups.end() ? *found : lineups.emplace_back(Lineup{label});
      lineup.entries.push_back({&file, std::move(repeats)});
    }
  }
  return lineups;
}

/// Such as "partitions 16 and 100".
std::vector<std::string> differences(std::map<std::string, std::string> first,
                                     std::map<std::string, std::string> second) {
  std::map<std::string, std::string> names = first;
  names.insert(second.begin(), second.end());
  std::vector<std::string> found;
  for (const auto& [name, value] : names) {
    first.try_emplace(name, "unset");
    second.try_emplace(name, "unset");
    if (first[name] != second[name]) {
      found.push_back(fmt::format("{} {} and {}", name, first[name], second[name]));
    }
  }
  return found;
}

double rate_of(const RunReport* run) {
  return run->ramp && !run->ramp->highest_rate ? 0 : run->main_flow().mb_per_s;
}

double tail_of(const RunReport* run) {
  return run->produce.p99_us();
}

/// With a tilde if the repeats' ranges overlap.
std::string change_between(const Repeats& base, const Repeats& other,
                           double (*of)(const RunReport*)) {
  const auto range = [&](const Repeats& repeats) {
    const auto [least, most] = std::ranges::minmax(repeats.runs, {}, of);
    return std::pair(of(least), of(most));
  };
  if (&base == &other || of(&base.median()) <= 0 || of(&other.median()) <= 0) {
    return {};
  }
  const bool overlap = base.runs.size() + other.runs.size() > 2 &&
                       range(base).first <= range(other).second &&
                       range(other).first <= range(base).second;
  return (overlap ? "~" : "") + change_text(of(&other.median()) / of(&base.median()));
}

class Comparer {
 public:
  Comparer(std::span<const ResultFile> files, std::optional<double> tolerance)
      : files_(files), tolerance_(tolerance) {}

  Comparison compare() {
    Notes hosts;
    for (const ResultFile& file : files_) {
      hosts.lines.push_back(fmt::format("{}: {}", file.path, file.host));
      for (const std::string& failure : file.failures) {
        warnings_.lines.push_back(fmt::format("warning: {} is incomplete: {}", file.path, failure));
      }
    }
    const std::vector<Lineup> lineups = line_up(files_);
    std::vector<std::vector<NamedRun>> medians;
    for (const Lineup& lineup : lineups) {
      medians.emplace_back();
      for (const Entry& entry : lineup.entries) {
        add_row(lineup, entry);
        add_warnings(lineup, entry);
        medians.back().push_back({lineup.label + ", " + entry.file->path, &entry.repeats.median()});
      }
      add_absences(lineup);
    }

    Document document{"Millrace benchmarks compared"};
    document.add(std::move(hosts));
    document.add(std::move(table_));
    document.add(std::move(warnings_));
    document.add(Notes{"Regressions", regressions_});
    for (const std::vector<NamedRun>& runs : medians) {
      add_charts(runs, document);
    }
    return {std::move(document), std::move(regressions_)};
  }

 private:
  void add_row(const Lineup& lineup, const Entry& entry) {
    const Entry& base = lineup.entries.front();
    const RunReport& run = entry.repeats.median();
    const std::optional<Latency>& latency = run.produce.latency_us;
    const std::string unknown(kUnknown);
    table_.rows.push_back({&entry == &base ? lineup.label : "", entry.file->path, run.durability,
                           std::to_string(entry.repeats.runs.size()), figure(rate_of(&run)),
                           change_between(base.repeats, entry.repeats, rate_of),
                           latency ? microseconds_text(static_cast<double>(latency->p50)) : unknown,
                           latency ? microseconds_text(tail_of(&run)) : unknown,
                           change_between(base.repeats, entry.repeats, tail_of),
                           run.server_cpu_s_per_gb ? figure(*run.server_cpu_s_per_gb) : unknown,
                           grouped(static_cast<double>(run.produce.errors))});
    if (tolerance_ && &entry != &base && base.file == files_.data()) {
      judge(lineup.label, base.repeats.median(), entry);
    }
  }

  // Without a set rate, latency is only the time that the requests in flight take to drain.
  void judge(const std::string& label, const RunReport& before, const Entry& entry) {
    const RunReport& after = entry.repeats.median();
    const auto regress = [&](std::string_view what) {
      regressions_.push_back(fmt::format("{}: {} {}", label, entry.file->path, what));
    };
    if (rate_of(&after) < rate_of(&before) * (1 - *tolerance_)) {
      regress(fmt::format("has {} MB/s, down from {}", figure(rate_of(&after)),
                          figure(rate_of(&before))));
    }
    for (const auto& [side, name] : {std::pair(&RunReport::produce, "a p99"),
                                     std::pair(&RunReport::consume, "an end-to-end p99")}) {
      const double was = (before.*side).p99_us();
      const double is = (after.*side).p99_us();
      if (before.workload.is_paced() && !before.ramp && was > 0 && is > was * (1 + *tolerance_)) {
        regress(fmt::format("has {} of {}, up from {}", name, microseconds_text(is),
                            microseconds_text(was)));
      }
    }
    if (std::ranges::any_of(entry.repeats.runs, &RunReport::has_failed)) {
      regress("has records that were refused, or not read back intact");
    }
  }

  void add_warnings(const Lineup& lineup, const Entry& entry) {
    const Entry& base = lineup.entries.front();
    const RunReport& first = base.repeats.median();
    const RunReport& run = entry.repeats.median();
    const auto differ = [&](std::string_view what, const std::vector<std::string>& how) {
      if (!how.empty()) {
        warnings_.lines.push_back(fmt::format("warning: {}: the {} of {} and {} differ: {}",
                                              lineup.label, what, base.file->path, entry.file->path,
                                              fmt::join(how, "; ")));
      }
    };
    differ("workloads", differences(base.workload(), entry.workload()));
    differ("durabilities",
           differences({{"durability", first.durability}}, {{"durability", run.durability}}));
    differ("settings", differences(first.settings, run.settings));
    std::vector<std::string> own = run.warnings;
    if (run.durability == "unknown") {
      own.emplace_back("its durability is unknown; --durability labels a run on --brokers");
    }
    for (const std::string& warning : own) {
      warnings_.lines.push_back(
          fmt::format("warning: {}, {}: {}", lineup.label, entry.file->path, warning));
    }
  }

  void add_absences(const Lineup& lineup) {
    for (const ResultFile& file : files_) {
      if (std::ranges::count(lineup.entries, &file, &Entry::file) == 0) {
        const std::string absence = fmt::format("{}: {} has no such run", lineup.label, file.path);
        warnings_.lines.push_back("warning: " + absence);
        if (tolerance_ && lineup.entries.front().file == files_.data()) {
          regressions_.push_back(absence);
        }
      }
    }
  }

  std::span<const ResultFile> files_;
  std::optional<double> tolerance_;
  Table table_{"Median runs (~ marks a change within the spread of the repeats)",
               {{"scenario", "file", "durability", "runs", "MB/s", "change", "p50", "p99", "change",
                 "CPU s/GB", "errors"}},
               3};
  Notes warnings_{"Notes"};
  std::vector<std::string> regressions_;
};

}  // namespace

Result<Comparison> compare_files(std::span<const std::string> paths,
                                 std::optional<double> tolerance) {
  if (paths.size() < 2 || paths.size() > Comparison::kFilesMax) {
    return make_error(ErrorCode::kInvalidArgument, "give from 2 to {} result files to compare",
                      Comparison::kFilesMax);
  }
  std::vector<ResultFile> files;
  for (const std::string& path : paths) {
    auto file = ResultFile::read(path);
    MR_TRY(file);
    files.push_back(std::move(*file));
  }
  return Comparer(files, tolerance).compare();
}

}  // namespace millrace::bench
