#pragma once

namespace CLI {
class App;
}

namespace millrace::bench {

/// Adds `bench`, `bench compare` and `tune`. The one that runs sets `exit_code`.
void add_commands(CLI::App& app, int& exit_code);

}  // namespace millrace::bench
