#include "cli/bench_command.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <fstream>

#include "bench/report/json.h"
#include "bench/report/table.h"
#include "cli/bench_flags.h"
#include "cli/exit_status.h"

namespace millrace {
namespace {

constexpr std::string_view kStandardOutput = "-";

void print_progress(LogLevel level, std::string_view line) {
  if (level >= LogLevel::kInfo) {
    const char* label = level >= LogLevel::kWarning ? "warning: " : "";
    std::fputs(fmt::format("{}{}\n", label, line).c_str(), stderr);
  }
}

/// Finds out before the runs, not after them, and leaves an earlier result in place.
Result<void> check_writable(const std::string& path) {
  if (std::FILE* made = std::fopen(path.c_str(), "wx")) {
    std::fclose(made);
    std::remove(path.c_str());
  } else if (!std::ofstream(path, std::ios::app)) {
    return system_error(errno, fmt::format("cannot write --json {}", path));
  }
  return {};
}

Result<void> print_results(const bench::Report& report, const std::optional<std::string>& json) {
  if (json == kStandardOutput) {
    std::fputs(bench::to_json(report).c_str(), stdout);
    return {};
  }
  std::fputs(bench::to_table(report).c_str(), stdout);
  std::fflush(stdout);
  if (json && !(std::ofstream(*json) << bench::to_json(report) << std::flush)) {
    return system_error(errno, fmt::format("cannot write --json {}", *json));
  }
  return {};
}

Result<void> run_and_print(const bench::BenchmarkOptions& options,
                           const std::optional<std::string>& json) {
  if (json && json != kStandardOutput) {
    MR_TRY(check_writable(*json));
  }
  bench::Report report;
  const Result<void> outcome = bench::run_benchmark(options, Logger(print_progress), report);
  if (!report.runs.empty()) {
    MR_TRY(print_results(report, json));
  }
  MR_TRY(outcome);
  if (std::ranges::any_of(report.runs, [](const auto& run) { return run.produce.errors > 0; })) {
    return Error{ErrorCode::kIo, "the broker refused some records; the warnings say why"};
  }
  return {};
}

int run_bench(const CLI::App& command) {
  BenchArguments arguments;
  for (const BenchFlag& flag : bench_flags()) {
    if (const CLI::Option& option = *command.get_option(flag.name); !option.empty()) {
      arguments[flag.name] = option.results();
    }
  }
  const auto options = parse_bench_arguments(arguments);
  if (!options) {
    return fail(kExitUsage, options.error().message);
  }
  const auto json =
      arguments.contains("--json") ? std::optional(arguments["--json"].back()) : std::nullopt;
  const Result<void> outcome = run_and_print(*options, json);
  if (outcome) {
    return kExitSuccess;
  }
  const Error& error = outcome.error();
  return fail(error.code == ErrorCode::kInvalidArgument ? kExitUsage : kExitFailure, error.message);
}

}  // namespace

void add_bench_command(CLI::App& app, int& exit_code) {
  CLI::App& command = *app.add_subcommand(
      "bench", "Measure a broker of its own, the library, or any Kafka endpoint");
  for (const BenchFlag& flag : bench_flags()) {
    const std::string help = flag.help;
    CLI::Option* option = flag.value_name == nullptr
                              ? command.add_flag(flag.name, help)
                              : command.add_option(flag.name, help)->type_name(flag.value_name);
    option->group(flag.group)->take_all();
  }
  command.footer(
      "With no workload flag, every scenario without replicas runs briefly.\n\nExample:\n"
      "  millrace bench --scenario keyed --data-dir /mnt/nvme --repeat 3 --json keyed.json");
  command.callback([&command, &exit_code] { exit_code = run_bench(command); });
}

}  // namespace millrace
