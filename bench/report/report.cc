#include "bench/report/report.h"

#include <algorithm>

namespace millrace::bench {
namespace {

double merit_of(const RunReport* run) {
  if (run->workload.course == Course::kSteady && run->workload.is_paced() &&
      run->produce.latency_us) {
    return -static_cast<double>(run->produce.latency_us->p99);
  }
  return run->main_flow().records_per_s;
}

}  // namespace

std::string Report::durability() const {
  const bool is_uniform = std::ranges::all_of(
      runs, [&](const RunReport& run) { return run.durability == runs.front().durability; });
  return is_uniform && !runs.empty() ? runs.front().durability : "mixed";
}

const RunReport& Repeats::median() const {
  std::vector<const RunReport*> ranked = runs;
  if (ranked.size() > 1 && ranked.back()->was_interrupted) {
    ranked.pop_back();
  }
  std::ranges::sort(ranked, {}, merit_of);
  return *ranked[(ranked.size() - 1) / 2];
}

std::string Repeats::label() const {
  return label_of(runs.front()->workload, runs.front()->point);
}

std::vector<Repeats> by_trial(std::span<const RunReport> runs) {
  std::vector<Repeats> trials;
  for (const RunReport& run : runs) {
    const auto trial = std::ranges::find_if(trials, [&](const Repeats& each) {
      return each.runs.front()->point == run.point && each.runs.front()->workload == run.workload;
    });
    (trial == trials.end() ? trials.emplace_back() : *trial).runs.push_back(&run);
  }
  return trials;
}

std::string label_of(const Workload& workload, const GridPoint& point) {
  std::string label = workload.name;
  for (const auto& [key, value] : point) {
    label += key == "scenario" ? "" : fmt::format(" {}={}", key, value);
  }
  return label;
}

}  // namespace millrace::bench
