#pragma once

namespace CLI {
class App;
}

namespace millrace {

/// Adds `millrace bench`, which sets `exit_code` when it has run.
void add_bench_command(CLI::App& app, int& exit_code);

}  // namespace millrace
