#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace millrace {

/// `text` with its control characters escaped, so that it cannot forge a line or drive a terminal.
std::string printable(std::string_view text);

/// The length of the UTF-8 character that `text` starts with, or 0 if there is none.
size_t character_bytes(std::string_view text);

/// As printable(). Bytes that are not UTF-8 become like `\xff` too, and each of `quoted` gets a
/// backslash.
std::string escaped(std::string_view text, std::string_view quoted = {});

}  // namespace millrace
