#pragma once

#include <string>
#include <string_view>

#include "core/base/columns.h"

namespace millrace {

/// The length of the UTF-8 character that `text` starts with, or 0 if there is none.
size_t character_bytes(std::string_view text);

/// Safe for a terminal: control characters and bytes that are not UTF-8 become `\x1b`, and each of
/// `quoted` gets a backslash.
std::string escaped(std::string_view text, std::string_view quoted = {});

/// Ends the process if stdout fails: quietly if a reader such as `head` has had enough.
void write_result(std::string_view text, bool flush = true);

}  // namespace millrace
