#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <system_error>

#include "cli/bench/commands.h"
#include "cli/client/flags.h"
#include "cli/doctor/command.h"
#include "cli/exit_status.h"
#include "cli/inspect_command.h"
#include "cli/serve_command.h"
#include "core/base/result.h"
#include "core/settings/reference.h"

namespace millrace {
namespace {

/// Otherwise the next file or socket would get the number of a closed one, and what was meant for
/// it. Each is opened in the wrong direction, so that using it still fails.
void occupy_closed_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) {
      ::open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
  }
}

/// Names the commands that could have come next, if there are any.
std::string usage_hint(const CLI::App* app) {
  while (!app->get_subcommands().empty()) {
    app = app->get_subcommands().front();
  }
  std::string names;
  for (const CLI::App* command : app->get_subcommands(nullptr)) {
    names += (names.empty() ? "" : ", ") + command->get_name();
  }
  return names.empty() ? "see --help" : fmt::format("the commands are {}; see --help", names);
}

void add_settings_command(CLI::App& app) {
  app.add_subcommand("settings", "Print the reference page of the settings, in Markdown")
      ->footer("Example:\n  millrace settings | grep segment")
      ->callback([] { std::fputs(settings_page().c_str(), stdout); });
}

int run(int argument_count, char** arguments) {
  CLI::App app("A durable partitioned log that speaks Kafka's protocol.", "millrace");
  app.set_version_flag("--version", "millrace " MILLRACE_VERSION);
  app.footer("Example:\n  millrace serve --data-dir /var/lib/millrace --listen 127.0.0.1:9092");
  app.require_subcommand(0, 1);

  // The chosen command runs inside parse(), and leaves its verdict here.
  int exit_code = kExitSuccess;
  add_serve_command(app, exit_code);
  add_client_commands(app, exit_code);
  bench::add_commands(app, exit_code);
  add_inspect_command(app, exit_code);
  doctor::add_command(app, exit_code);
  add_settings_command(app);

  try {
    app.parse(argument_count, arguments);
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    return fail(kExitUsage, fmt::format("{}; {}", error.what(), usage_hint(&app)));
  } catch (const std::system_error& refusal) {
    return fail(kExitFailure, refusal.code() == std::errc::resource_unavailable_try_again
                                  ? thread_error().message
                                  : refusal.what());
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kExitUsage;
  }
  return exit_code;
}

}  // namespace
}  // namespace millrace

int main(int argument_count, char** arguments) {
  millrace::occupy_closed_standard_streams();
  return millrace::run(argument_count, arguments);
}
