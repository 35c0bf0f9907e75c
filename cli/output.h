#pragma once

#include <string_view>

#include "core/base/columns.h"
#include "core/base/escaping.h"

namespace millrace {

/// Ends the process if stdout fails: quietly if a reader such as `head` has had enough.
void write_result(std::string_view text, bool flush = true);

}  // namespace millrace
