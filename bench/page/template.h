#pragma once

#include <string_view>

namespace millrace::bench {

/// page.html with its style and scripts in place. inline.py writes the definition.
extern const std::string_view kPageTemplate;

}  // namespace millrace::bench
