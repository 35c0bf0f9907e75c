#include <algorithm>

#include "bench/report/bench_document.h"
#include "bench/report/comparison.h"
#include "bench/report/csv.h"
#include "bench/report/json.h"
#include "bench/report/text.h"
#include "bench/rig/benchmark.h"
#include "cli/bench/actions.h"
#include "cli/bench/flag_files.h"
#include "cli/bench/outputs.h"
#include "cli/bench/progress_line.h"
#include "cli/bench/site.h"
#include "cli/bench/trials.h"
#include "core/settings/units.h"

namespace millrace::bench {
namespace {

Result<BenchmarkPlan> read_plan(const Flags& flags) {
  auto site = read_site(flags);
  MR_TRY(site);
  auto trials = read_trials(flags, true);
  MR_TRY(trials);
  BenchmarkPlan plan{std::move(*site), std::move(*trials)};
  MR_TRY(flags.read("--repeat", parse_positive, plan.repeats));
  if (plan.repeats * plan.trials.size() > BenchmarkPlan::kRunsMax) {
    return wrong("--repeat",
                 fmt::format("that would be more than {} runs", BenchmarkPlan::kRunsMax));
  }
  return plan;
}

Result<void> judge_runs(const Report& report) {
  if (!report.failures.empty()) {
    return Error{ErrorCode::kIo, report.failures.front()};
  }
  for (const RunReport& run : report.runs) {
    if (run.read_back && run.read_back->has_failed()) {
      return Error{ErrorCode::kCorrupt, "reading back failed: " + run.read_back->audit.first_fault};
    }
  }
  if (std::ranges::any_of(report.runs, &RunReport::has_failed)) {
    return Error{ErrorCode::kIo, "the broker refused some records; the warnings say why"};
  }
  return {};
}

Result<double> parse_share(std::string_view text) {
  text = trim(text);
  const auto percentage = parse_real(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0)));
  MR_TRY(percentage);
  return *percentage / 100;
}

}  // namespace

Result<void> bench_action(Flags flags) {
  MR_TRY(add_flag_files(flags));
  const auto plan = read_plan(flags);
  MR_TRY(plan);
  const auto outputs = Outputs::from(flags);
  MR_TRY(outputs);

  Report report;
  const Result<void> outcome = run_benchmark(*plan, ProgressLine().progress(), report);
  if (!report.runs.empty()) {
    MR_TRY(outputs->write(document_of(report), {{"--json", [&] { return to_json(report); }},
                                                {"--csv", [&] { return to_csv(report); }}}));
  }
  MR_TRY(outcome);
  return judge_runs(report);
}

Result<void> compare_action(const Flags& flags) {
  std::optional<double> tolerance;
  MR_TRY(flags.read("--fail-on-regression", parse_share, tolerance));
  const auto outputs = Outputs::from(flags);
  MR_TRY(outputs);
  const auto comparison = compare_files(flags.values("FILES"), tolerance);
  MR_TRY(comparison);
  MR_TRY(outputs->write(comparison->document));
  if (const std::vector<std::string>& found = comparison->regressions; !found.empty()) {
    return make_error(ErrorCode::kConflict, "{}; the first is {}",
                      counted(found.size(), "regression"), found.front());
  }
  return {};
}

}  // namespace millrace::bench
