#pragma once

#include <string_view>

namespace millrace::bench {

/// page.html with its style and scripts in place. inline.py writes the definition.
std::string_view page_template();

}  // namespace millrace::bench
