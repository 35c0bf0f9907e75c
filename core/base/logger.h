#pragma once

#include <fmt/core.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/escaping.h"

namespace millrace {

enum class LogLevel { kDebug, kInfo, kWarning, kError };

/// Hands printable lines to a sink; silent without one. Usable from any thread.
class Logger {
 public:
  /// Called from any thread, and must not keep the caller waiting.
  using Sink = std::function<void(LogLevel, std::string_view)>;

  /// Asked before a line is made. `site` tells one kind of line from another. It yields none to
  /// drop the line, or else how many of its kind it has dropped since the last.
  using Filter = std::function<std::optional<size_t>(LogLevel, const void* site)>;

  Logger() = default;
  explicit Logger(Sink sink, Filter filter = {})
      : sink_(std::move(sink)), filter_(std::move(filter)) {}

  template <class... Args>
  void debug(fmt::format_string<Args...> format, Args&&... args) const {
    write(LogLevel::kDebug, format, fmt::make_format_args(args...));
  }
  template <class... Args>
  void info(fmt::format_string<Args...> format, Args&&... args) const {
    write(LogLevel::kInfo, format, fmt::make_format_args(args...));
  }
  template <class... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) const {
    write(LogLevel::kWarning, format, fmt::make_format_args(args...));
  }
  template <class... Args>
  void error(fmt::format_string<Args...> format, Args&&... args) const {
    write(LogLevel::kError, format, fmt::make_format_args(args...));
  }

 private:
  void write(LogLevel level, fmt::string_view format, fmt::format_args args) const;

  Sink sink_;
  Filter filter_;
};

}  // namespace millrace
