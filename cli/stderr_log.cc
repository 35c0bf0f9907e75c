#include "cli/stderr_log.h"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <memory>

namespace millrace {

Logger stderr_logger() {
  constexpr size_t kWaitingLinesMax = 1024;
  static constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info,
                                      spdlog::level::warn, spdlog::level::err};

  auto writer = std::make_shared<spdlog::details::thread_pool>(kWaitingLinesMax, 1);
  auto log = std::make_shared<spdlog::async_logger>(
      "millrace", std::make_shared<spdlog::sinks::stderr_sink_mt>(), writer,
      spdlog::async_overflow_policy::overrun_oldest);
  log->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);

  // `log` holds `writer` only weakly.
  return Logger([writer, log](LogLevel level, std::string_view line) {
    log->log(kLevels[static_cast<size_t>(level)], spdlog::string_view_t(line));
  });
}

}  // namespace millrace
