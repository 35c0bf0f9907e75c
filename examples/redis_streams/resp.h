// Redis's wire format, as far as this front needs it.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

/// Becomes an error reply.
struct Refusal : std::runtime_error {
  using runtime_error::runtime_error;
};

inline std::optional<int64_t> parse_number(std::string_view text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() && number >= 0 ? std::optional(number)
                                                                  : std::nullopt;
}

namespace resp {

constexpr size_t kCommandBytesMax = 1'000'000;
constexpr std::string_view kNil = "*-1\r\n";

inline std::string head(char type, size_t number) {
  return type + std::to_string(number) + "\r\n";
}

inline std::string bulk(std::string_view text) {
  return head('$', text.size()).append(text).append("\r\n");
}

inline std::string error(std::string text) {
  std::ranges::replace_if(text, [](unsigned char each) { return each < ' '; }, ' ');
  return "-ERR " + text + "\r\n";
}

/// Takes a line such as "$5", unless more of it is to come.
inline std::optional<size_t> take_head(std::string_view& input, char type) {
  constexpr size_t kHeadBytesMax = 12;
  const size_t end = input.substr(0, kHeadBytesMax).find("\r\n");
  if (input.empty() || (input[0] == type && end == input.npos && input.size() < kHeadBytesMax)) {
    return std::nullopt;
  }
  const auto number = end == input.npos ? std::nullopt : parse_number(input.substr(1, end - 1));
  if (input[0] != type || !number) {
    throw Refusal("Protocol error: a command must be an array of bulk strings");
  }
  input.remove_prefix(end + 2);
  return *number;
}

/// Yields how many bytes the first command has, or 0 if more of it is to come.
inline size_t parse_command(std::string_view input, std::vector<std::string_view>& words) {
  std::string_view rest = input;
  words.clear();
  const std::optional<size_t> count = take_head(rest, '*');
  while (count && words.size() < *count) {
    const std::optional<size_t> size = take_head(rest, '$');
    if (input.size() - rest.size() + size.value_or(0) > kCommandBytesMax) {
      throw Refusal("Protocol error: a command has at most 1,000,000 bytes");
    }
    if (!size || rest.size() < *size + 2) {
      return 0;
    }
    words.push_back(rest.substr(0, *size));
    rest.remove_prefix(*size + 2);
  }
  return count ? input.size() - rest.size() : 0;
}

}  // namespace resp
