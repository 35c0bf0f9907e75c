#include "cli/bench/progress_line.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "bench/report/text.h"

namespace millrace::bench {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";
constexpr Duration kBarInterval = std::chrono::milliseconds(200);
constexpr Duration kPlainInterval = std::chrono::seconds(5);
constexpr size_t kBarColumns = 20;

/// A line that wraps cannot be drawn over.
size_t usable_columns() {
  winsize size{};
  ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col - 1 : 79;
}

}  // namespace

ProgressLine::ProgressLine()
    : is_terminal_(::isatty(STDERR_FILENO) == 1),
      written_at_(std::chrono::steady_clock::now()),
      progress_{Logger(std::bind_front(&ProgressLine::log, this)),
                std::bind_front(&ProgressLine::show, this)} {}

ProgressLine::~ProgressLine() {
  write("");
}

void ProgressLine::log(LogLevel level, std::string_view line) {
  const std::lock_guard lock(mutex_);
  if (level >= LogLevel::kInfo) {
    write(fmt::format("{}{}\n", level >= LogLevel::kWarning ? "warning: " : "", line));
  }
}

void ProgressLine::show(double done, std::string_view activity) {
  const std::lock_guard lock(mutex_);
  if (std::chrono::steady_clock::now() - written_at_ <
      (is_terminal_ ? kBarInterval : kPlainInterval)) {
    return;
  }
  done = std::clamp(done, 0.0, 1.0);
  if (is_terminal_) {
    const std::string bar(static_cast<size_t>(done * kBarColumns), '#');
    write(fmt::format("{:.{}}", fmt::format("[{:<{}}] {}", bar, kBarColumns, printable(activity)),
                      usable_columns()));
  } else {
    write(fmt::format("{} ({})\n", printable(activity), percent(done)));
  }
}

void ProgressLine::write(std::string_view text) {
  std::fputs(fmt::format("{}{}", is_terminal_ ? kClearLine : "", text).c_str(), stderr);
  written_at_ = std::chrono::steady_clock::now();
}

}  // namespace millrace::bench
