#include "core/base/logger.h"

namespace millrace {

void Logger::write(LogLevel level, fmt::string_view format, fmt::format_args args) const {
  const std::optional<size_t> skipped = filter_ ? filter_(level, format.data()) : 0;
  if (!sink_ || !skipped) {
    return;
  }
  std::string line = printable(fmt::vformat(format, args));
  if (*skipped > 0) {
    line += fmt::format(" ({} more like it were left out)", *skipped);
  }
  sink_(level, line);
}

}  // namespace millrace
