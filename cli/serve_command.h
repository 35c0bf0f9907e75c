#pragma once

namespace CLI {
class App;
}

namespace millrace {

/// Adds `serve` to `app`. When it runs, it sets `exit_code`.
void add_serve_command(CLI::App& app, int& exit_code);

}  // namespace millrace
