#include "bench/rig/benchmark.h"

#include <algorithm>

#include "bench/report/text.h"
#include "bench/rig/rig.h"
#include "core/io/interruption.h"

namespace millrace::bench {
namespace {

constexpr Duration kProbeTimeMax = std::chrono::seconds(2);

Result<void> run_rounds(const BenchmarkPlan& plan, const Progress& progress, Report& report) {
  const auto opened = Rig::open(plan.site, plan.trials, progress);
  MR_TRY(opened);
  Rig& rig = **opened;
  report.setup = rig.setup();
  std::vector<bool> has_failed(plan.trials.size());
  for (size_t round = 0; round < plan.repeats && !interrupted(); ++round) {
    rig.probe(std::min(plan.trials.front().workload.duration, kProbeTimeMax));
    for (size_t index = 0; index < plan.trials.size() && !interrupted(); ++index) {
      const Trial& trial = plan.trials[index];
      const std::string label = label_of(trial.workload, trial.point);
      if (has_failed[index]) {
        continue;
      }
      if (round == 0) {
        progress.log.info("{}: {}", label, trial.workload.describe());
        if (trial.workload.linger && !trial.workload.is_paced() &&
            trial.workload.course != Course::kRamp) {
          progress.log.warn(
              "--linger has no effect without --rate: a batch is always full at once");
        }
      }
      Result<RunReport> run = rig.run(trial);
      if (run) {
        const Flow& flow = report.runs.emplace_back(std::move(*run)).main_flow();
        progress.log.info("{}: {} MB/s, {} records/s", label, figure(flow.mb_per_s),
                          grouped(flow.records_per_s));
      } else if (trial.point.empty() || interrupted()) {
        return run.error();
      } else {
        has_failed[index] = true;
        report.failures.push_back(fmt::format("{}: {}", label, run.error().message));
        progress.log.warn("{}", report.failures.back());
      }
    }
  }
  return {};
}

}  // namespace

Result<void> run_benchmark(const BenchmarkPlan& plan, const Progress& progress, Report& report) {
  Result<void> outcome = run_rounds(plan, progress, report);
  if (interrupted()) {
    outcome = Error{ErrorCode::kClosed, "interrupted"};
  }
  if (!outcome) {
    report.failures.push_back(outcome.error().message);
  }
  return outcome;
}

}  // namespace millrace::bench
