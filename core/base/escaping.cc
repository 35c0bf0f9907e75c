#include "core/base/escaping.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace millrace {

std::string printable(std::string_view text) {
  std::string result;
  unsigned char previous = 0;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    const bool c1_control = previous == 0xc2 && byte >= 0x80 && byte < 0xa0;  // In UTF-8.
    if (c1_control) {
      result.pop_back();
    }
    if (byte < 0x20 || byte == 0x7f || c1_control) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += character;
    }
    previous = byte;
  }
  return result;
}

size_t character_bytes(std::string_view text) {
  constexpr std::array<uint32_t, 5> kLowest{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) {
    return 1;
  }
  if (length == 1 || length > 4 || length > text.size()) {
    return 0;
  }
  uint32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) {
      return 0;
    }
    code = code << 6U | (next & 0x3fU);
  }
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return code >= kLowest[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

std::string escaped(std::string_view text, std::string_view quoted) {
  std::string result;
  while (!text.empty()) {
    const size_t length = character_bytes(text);
    if (length == 0) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else {
      result += quoted.find(text[0]) != std::string_view::npos ? "\\" : "";
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return printable(result);
}

}  // namespace millrace
