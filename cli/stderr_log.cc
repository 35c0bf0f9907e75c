#include "cli/stderr_log.h"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <chrono>
#include <memory>

#include "core/base/log_throttle.h"

namespace millrace {

Logger stderr_logger(const Settings& settings) {
  constexpr size_t kWaitingLinesMax = 1024;
  static constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info,
                                      spdlog::level::warn, spdlog::level::err};

  auto writer = std::make_shared<spdlog::details::thread_pool>(kWaitingLinesMax, 1);
  auto log = std::make_shared<spdlog::async_logger>(
      "millrace", std::make_shared<spdlog::sinks::stderr_sink_mt>(), writer,
      spdlog::async_overflow_policy::overrun_oldest);
  const bool is_json = settings.text(Setting::kLoggingFormat) == "json";
  log->set_pattern(is_json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":"%v"})"
                           : "%Y-%m-%dT%H:%M:%S.%eZ %l %v",
                   spdlog::pattern_time_type::utc);
  log->set_level(spdlog::level::debug);

  // `log` holds `writer` only weakly. A line has no control characters, and a second escaping makes
  // JSON of the first.
  const auto sink = [writer, log, is_json](LogLevel level, std::string_view line) {
    const std::string text = is_json ? escaped(escaped(line), "\\\"") : escaped(line);
    log->log(kLevels[static_cast<size_t>(level)], spdlog::string_view_t(text));
  };
  const auto least = static_cast<LogLevel>(settings.number(Setting::kLoggingLevel));
  const auto filter = [least, throttle = std::make_shared<LogThrottle>()](LogLevel level,
                                                                          const void* site) {
    return level < least ? std::nullopt : throttle->admit(site, std::chrono::steady_clock::now());
  };
  return Logger(sink, filter);
}

}  // namespace millrace
