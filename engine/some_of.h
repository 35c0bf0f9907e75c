#pragma once

#include <fmt/format.h>

#include <span>
#include <string>

namespace millrace {

/// For a message of bounded length: "a, b and 7 more".
inline std::string some_of(std::span<const std::string> names, size_t shown_max = 10) {
  if (names.size() <= shown_max) {
    return fmt::to_string(fmt::join(names, ", "));
  }
  return fmt::format("{} and {} more", fmt::join(names.first(shown_max), ", "),
                     names.size() - shown_max);
}

}  // namespace millrace
