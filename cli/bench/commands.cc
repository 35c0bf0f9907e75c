#include "cli/bench/commands.h"

#include <CLI/CLI.hpp>

#include "cli/bench/actions.h"
#include "cli/exit_status.h"

namespace millrace::bench {
namespace {

void add_flags(CLI::App& command, FlagInfo::Use use) {
  for (const FlagInfo& flag : flag_table()) {
    if ((flag.uses & use) != 0) {
      const std::string help = flag.help;
      CLI::Option* option = flag.value_name == nullptr
                                ? command.add_flag(flag.name, help)
                                : command.add_option(flag.name, help)->type_name(flag.value_name);
      option->group(flag.group)->take_all();
    }
  }
}

Flags flags_of(const CLI::App& command) {
  Flags flags;
  for (const CLI::Option* option : command.get_options()) {
    if (!option->empty()) {
      flags[option->get_name()] = option->results();
    }
  }
  return flags;
}

void add_compare(CLI::App& bench, int& exit_code) {
  CLI::App& command = *bench.add_subcommand("compare", "Lay result files beside the first of them");
  command.add_option("FILES", "From 2 to 10 files that --json has written.")
      ->type_name("")
      ->expected(0, -1)
      ->allow_extra_args();
  command
      .add_option("--fail-on-regression",
                  "Exit with 1 if a rate, or a p99 at a set rate, is worse by more than this.")
      ->type_name("PERCENT");
  command.add_option("--html", "Write one page with charts too.")->type_name("FILE");
  command.footer(
      "Example:\n  millrace bench compare before.json after.json --fail-on-regression 10%");
  command.callback([&bench, &command, &exit_code] {
    exit_code = bench.parse_order().empty() ? exit_code_of(compare_action(flags_of(command)))
                                            : fail(kExitUsage, "compare must come before any flag");
  });
}

}  // namespace

void add_commands(CLI::App& app, int& exit_code) {
  CLI::App& bench = *app.add_subcommand(
      "bench", "Measure a broker of its own, the library, or any Kafka endpoint");
  add_flags(bench, FlagInfo::kBench);
  add_compare(bench, exit_code);
  bench.footer(
      "With no workload flag, every scenario without replicas runs briefly.\n\nExample:\n"
      "  millrace bench --data-dir /mnt/nvme --html report.html\n"
      "  millrace bench --scenario keyed --sweep io.depth=4,32 --repeat 3 --csv keyed.csv");
  bench.callback([&bench, &exit_code] {
    if (bench.get_subcommands().empty()) {
      exit_code = exit_code_of(bench_action(flags_of(bench)));
    }
  });

  CLI::App& tune =
      *app.add_subcommand("tune", "Find the segment, batch and journal settings for a workload");
  add_flags(tune, FlagInfo::kTune);
  tune.footer(
      "Example:\n  millrace tune --data-dir /mnt/nvme --record-size 200 --max-p99 20ms --html "
      "tune.html");
  tune.callback([&tune, &exit_code] { exit_code = exit_code_of(tune_action(flags_of(tune))); });
}

}  // namespace millrace::bench
