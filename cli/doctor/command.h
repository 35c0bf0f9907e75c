#pragma once

namespace CLI {
class App;
}

namespace millrace::doctor {

/// Adds `doctor` to `app`. When it runs, it sets `exit_code`.
void add_command(CLI::App& app, int& exit_code);

}  // namespace millrace::doctor
