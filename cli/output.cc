#include "cli/output.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstdlib>

#include "cli/exit_status.h"
#include "core/base/result.h"

namespace millrace {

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

void write_result(std::string_view text, bool flush) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() &&
      (!flush || std::fflush(stdout) == 0)) {
    return;
  }
  std::_Exit(errno == EPIPE
                 ? kExitFailure
                 : fail(kExitFailure, system_error(errno, "cannot write to stdout").message));
}

}  // namespace millrace
