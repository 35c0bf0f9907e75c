#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/ids.h"
#include "core/io/small_files.h"

namespace millrace {

constexpr std::string_view kLogSuffix = ".log";
constexpr std::string_view kOffsetIndexSuffix = ".index";
constexpr std::string_view kTimeIndexSuffix = ".timeindex";

inline std::string segment_path(std::string_view directory, Offset base, std::string_view suffix) {
  return join_path(directory, fmt::format("{:020}{}", base.value, suffix));
}

/// The base offset in the name of a ".log" file.
inline std::optional<Offset> parse_segment_name(std::string_view name) {
  constexpr size_t kDigits = 20;
  Offset base;
  if (name.find_first_not_of("0123456789") != kDigits || name.substr(kDigits) != kLogSuffix ||
      std::from_chars(name.data(), name.data() + name.size(), base.value).ec != std::errc{}) {
    return std::nullopt;
  }
  return base;
}

}  // namespace millrace
