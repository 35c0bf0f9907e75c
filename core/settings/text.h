#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

/// Without the white space at either end.
std::string_view trim(std::string_view text);

/// Without the byte-order mark that some editors put at the start of UTF-8.
std::string_view without_byte_order_mark(std::string_view text);

/// Both change ASCII letters only.
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

/// The trimmed items of a list, without the empty ones.
std::vector<std::string_view> split_list(std::string_view text, char separator = ',');

/// The one of `names` that takes the fewest edits to reach from `name`.
std::string_view nearest_name(std::string_view name, std::span<const std::string_view> names);

}  // namespace millrace
