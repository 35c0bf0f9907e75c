#pragma once

#include <string>

namespace millrace {

/// Every setting with its default, for `--help`.
std::string settings_help();

/// The text of docs/settings.md.
std::string settings_page();

}  // namespace millrace
