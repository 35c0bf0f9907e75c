#pragma once

namespace CLI {
class App;
}

namespace millrace {

/// Adds `inspect` to `app`. When it runs, it sets `exit_code`.
void add_inspect_command(CLI::App& app, int& exit_code);

}  // namespace millrace
