#include "core/base/logger.h"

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

void Logger::write(LogLevel level, fmt::string_view format, fmt::format_args args) const {
  if (sink_) {
    sink_(level, printable(fmt::vformat(format, args)));
  }
}

}  // namespace millrace
