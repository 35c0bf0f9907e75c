#include "cli/doctor/command.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <memory>

#include "cli/client/report.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/verdict_text.h"
#include "cli/exit_status.h"
#include "cli/output.h"
#include "core/io/descriptor_plan.h"
#include "core/io/uring/uring_runtime.h"

namespace millrace::doctor {
namespace {

struct Arguments {
  std::vector<std::string> directories;
  std::string root;
  bool json = false;
};

std::string verdicts_json(const std::vector<Section>& sections) {
  client::Table table{.name = "checks",
                      .columns = {"check", "directory", "status", "found", "fix"}};
  for (const Section& section : sections) {
    for (const Verdict& verdict : section.verdicts) {
      table.rows.push_back({verdict.check, client::cell_of(section.directory),
                            std::string(status_name(verdict.status)), escaped(verdict.found),
                            verdict.fix.empty() ? client::Cell() : escaped(verdict.fix)});
    }
  }
  return client::report_json({.facts = {{"problems", count_of(sections, Status::kProblem)},
                                        {"notes", count_of(sections, Status::kNote)}},
                              .tables = {std::move(table)}});
}

int run_checks(const Arguments& arguments) {
  Patient patient{.files = KernelFiles(arguments.root), .cpus = allowed_cpus()};
  if (!arguments.directories.empty()) {
    const std::string list = fmt::to_string(fmt::join(arguments.directories, ","));
    if (const Result<void> set = patient.settings.set("log.dirs", list); !set) {
      return fail(kExitUsage, set.error().message);
    }
  }
  // Both are as under `serve`.
  raise_open_file_limit();
  std::signal(SIGXFSZ, SIG_IGN);

  const std::vector<Section> sections = examine(patient);
  write_result(arguments.json ? verdicts_json(sections) : verdicts_text(sections));
  return count_of(sections, Status::kProblem) > 0 ? kExitFailure : kExitSuccess;
}

}  // namespace

void add_command(CLI::App& app, int& exit_code) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command =
      *app.add_subcommand("doctor", "Say what this host gives a node, and what to change");
  command
      .add_option("--data-dir", arguments->directories,
                  "As for serve, but a missing one is not made. Repeat it for more.")
      ->type_name("DIR")
      ->allow_extra_args(false);
  command.add_flag("--json", arguments->json, "Print JSON.");
  command.add_option("--root", arguments->root, "Where to find proc, sys and dev.")->group("");
  command.footer(
      "It changes nothing, and exits with 1 if something would stop serve from working.\n\n"
      "Example:\n  millrace doctor --data-dir /var/lib/millrace");
  command.callback([arguments, &exit_code] { exit_code = run_checks(*arguments); });
}

}  // namespace millrace::doctor
