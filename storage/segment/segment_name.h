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

/// Ends the name of a file of bytes that were cut out of a log. Nothing removes it.
constexpr std::string_view kCutSuffix = ".cut";

/// Ends the name of a file that is being built to replace another. A start removes it.
constexpr std::string_view kDraftSuffix = ".cleaned";

enum class Edition { kCurrent, kDraft };

inline std::string segment_path(std::string_view directory, Offset base, std::string_view suffix,
                                Edition edition = Edition::kCurrent) {
  return join_path(directory, fmt::format("{:020}{}{}", base.value, suffix,
                                          edition == Edition::kDraft ? kDraftSuffix : ""));
}

/// A name that starts with a number of twenty digits, as those of a segment's files do.
struct NumberedName {
  static constexpr size_t kDigits = 20;

  static std::optional<NumberedName> parse(std::string_view name) {
    int64_t number = 0;
    if (name.find_first_not_of("0123456789") != kDigits ||
        std::from_chars(name.data(), name.data() + name.size(), number).ec != std::errc{}) {
      return std::nullopt;
    }
    return NumberedName{number, name.substr(kDigits)};
  }

  int64_t number = 0;
  std::string_view rest;
};

/// The base offset in the name of a ".log" file.
inline std::optional<Offset> parse_segment_name(std::string_view name) {
  const std::optional<NumberedName> parsed = NumberedName::parse(name);
  return parsed && parsed->rest == kLogSuffix ? std::optional(Offset{parsed->number})
                                              : std::nullopt;
}

/// The name of a file that concerns a place in a segment, or a run of segments:
/// "<base>.<n><suffix>".
struct PairedName {
  static std::optional<PairedName> parse(std::string_view name, std::string_view suffix) {
    const auto first = NumberedName::parse(name);
    const auto second = first ? NumberedName::parse(first->rest.substr(1)) : std::nullopt;
    return second && second->rest == suffix
               ? std::optional(PairedName{Offset{first->number}, second->number})
               : std::nullopt;
  }

  [[nodiscard]] std::string path(std::string_view directory, std::string_view suffix) const {
    return segment_path(directory, base, fmt::format(".{:020}{}", second, suffix));
  }

  Offset base;
  int64_t second = 0;
};

}  // namespace millrace
