#pragma once

#include <mutex>
#include <string_view>

#include "bench/rig/trial.h"

namespace millrace::bench {

/// Progress on stderr. On a terminal a bar is redrawn beneath the log's lines; elsewhere there is a
/// plain line now and then.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  /// Usable from any thread while this lives.
  [[nodiscard]] const Progress& progress() const { return progress_; }

 private:
  void log(LogLevel level, std::string_view line);
  void show(double done, std::string_view activity);
  void write(std::string_view text);

  const bool is_terminal_;
  std::mutex mutex_;
  Instant written_at_;
  Progress progress_;
};

}  // namespace millrace::bench
