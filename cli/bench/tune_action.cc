#include <filesystem>

#include "bench/load/driver.h"
#include "bench/tune/advice.h"
#include "bench/tune/tuning_report.h"
#include "cli/bench/actions.h"
#include "cli/bench/flag_files.h"
#include "cli/bench/outputs.h"
#include "cli/bench/progress_line.h"
#include "cli/bench/site.h"
#include "cli/bench/trials.h"
#include "core/settings/properties.h"
#include "core/settings/table.h"
#include "core/settings/units.h"

namespace millrace::bench {
namespace {

struct TuningPlan {
  Site site;
  Duration budget = std::chrono::minutes(3);
  std::optional<Duration> max_p99;
  std::string broker_file = "millrace-tuned.properties";

  [[nodiscard]] std::string client_file() const {
    return std::filesystem::path(broker_file).replace_extension(".client.properties");
  }
};

Result<TuningPlan> read_tuning_plan(const Flags& flags) {
  auto site = read_site(flags);
  MR_TRY(site);
  TuningPlan plan{std::move(*site)};
  MR_TRY(flags.read("--budget", parse_duration, plan.budget));
  if (plan.budget < kBudgetMin || plan.budget > std::chrono::days(1)) {
    return wrong("--budget", "must be from 10s to 1d");
  }
  MR_TRY(flags.read("--max-p99", parse_duration, plan.max_p99));
  MR_TRY(flags.read("--out", parse_path, plan.broker_file));
  if (plan.broker_file == "-") {
    return wrong("--out", "it takes a file, since the client's settings go beside it");
  }
  return plan;
}

Result<Trial> read_tuned_trial(const Flags& flags, Duration budget) {
  constexpr int kRunsMin = 10;
  auto trials = read_trials(flags, false);
  MR_TRY(trials);
  Workload& workload = trials->front().workload;
  if (trials->size() > 1 || workload.course != Course::kSteady) {
    return wrong("--scenario", "tune takes one, and not backlog, retention or ramp");
  }
  if (workload.acks == Acks::kNone) {
    return wrong("--acks", "tune needs acknowledgements; use 1 or all");
  }
  fit_run_times(budget, workload);
  MR_TRY(flags.read("--duration", parse_duration, workload.duration));
  MR_TRY(flags.read("--warmup", parse_duration, workload.warmup));
  if (kRunsMin * (workload.warmup + workload.duration) > budget) {
    return wrong("--budget",
                 "it must have room for ten runs: raise it, or lower --duration and --warmup");
  }
  return std::move(trials->front());
}

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("-_./,=:").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) {
    return std::string(word);
  }
  std::string quoted = "'";
  for (const char letter : word) {
    quoted += letter == '\'' ? R"('\'')" : std::string_view(&letter, 1);
  }
  return quoted + '\'';
}

/// The user's flags, with the chosen settings and the tuner's times in place of their own.
std::string bench_command_for(Flags flags, const Workload& workload,
                              const std::string& broker_file) {
  const auto time_word = [](Duration time) {
    using std::chrono::microseconds;
    const bool is_whole = time % std::chrono::milliseconds(1) == Duration::zero();
    return fmt::format("{}{}", time / microseconds(is_whole ? 1000 : 1), is_whole ? "ms" : "us");
  };
  for (const char* flag : {"--max-p99", "--linger", "--json", "--html"}) {
    flags[flag].clear();
  }
  std::erase_if(flags["--set"], [](const std::string& assignment) {
    return is_secret_setting(parse_assignment(assignment)->name);
  });
  flags["--config"] = {broker_file};
  flags["--batch-size"] = {std::to_string(workload.batch_bytes)};
  flags["--duration"] = {time_word(workload.duration)};
  flags["--warmup"] = {time_word(workload.warmup)};
  if (workload.lingers()) {
    flags["--linger"] = {time_word(*workload.linger)};
  }
  std::string command = "millrace bench";
  for (const FlagInfo& flag : flag_table()) {
    for (const std::string& value :
         flags.values((flag.uses & FlagInfo::kBench) != 0 ? flag.name : "")) {
      command += fmt::format(" {}{}", flag.name,
                             flag.value_name == nullptr ? "" : ' ' + shell_word(value));
    }
  }
  return command;
}

Result<void> search(const TuningPlan& plan, Tuning& tuning, Setup& setup) {
  const ProgressLine line;
  const auto rig = Rig::open(plan.site, {&tuning.space.base, 1}, line.progress());
  MR_TRY(rig);
  setup = (*rig)->setup();
  const Instant deadline = now() + plan.budget;
  (*rig)->probe(std::min<Duration>(
      tuning.space.base.workload.warmup + std::chrono::milliseconds(100), std::chrono::seconds(2)));
  return tune(**rig, now, deadline, line.progress().log, tuning);
}

Result<void> write_tuning(const Tuning& tuning, const Setup& setup, const Flags& typed,
                          const TuningPlan& plan, const Outputs& outputs) {
  const std::string file = shell_word(plan.broker_file);
  const TuningReport report{
      tuning, setup,
      typed.has("--config") ? fmt::format("add the lines of {} to the end of {}", file,
                                          shell_word(typed.values("--config").back()))
                            : "millrace serve --config " + file,
      plan.client_file(),
      bench_command_for(typed, tuning.space.trial_at(tuning.chosen).workload, plan.broker_file)};
  Result<void> reported =
      outputs.write(report.document(), {{"--json", [&] { return report.json(); }}});
  MR_TRY(write_text_file("--out", plan.broker_file,
                         properties_text(tuning, broker_settings_of(tuning))));
  MR_TRY(write_text_file("--out", plan.client_file(),
                         properties_text(tuning, client_settings_of(tuning))));
  return reported;
}

}  // namespace

Result<void> tune_action(const Flags& typed) {
  Flags flags = typed;
  MR_TRY(add_flag_files(flags));
  const auto plan = read_tuning_plan(flags);
  MR_TRY(plan);
  const auto trial = read_tuned_trial(flags, plan->budget);
  MR_TRY(trial);
  auto space = Space::around(*trial);
  MR_TRY(space);
  const auto outputs =
      Outputs::from(flags, {{"--out", plan->broker_file}, {"--out", plan->client_file()}});
  MR_TRY(outputs);

  Tuning tuning(std::move(*space), Goal::of(trial->workload, plan->max_p99));
  Setup setup;
  const Result<void> outcome = search(*plan, tuning, setup);
  if (!tuning.runs.empty()) {
    MR_TRY(write_tuning(tuning, setup, typed, *plan, *outputs));
  }
  MR_TRY(outcome);
  if (!tuning.holds()) {
    return Error{ErrorCode::kConflict,
                 "no settings were found that meet the goal; the nearest were written"};
  }
  return {};
}

}  // namespace millrace::bench
