#pragma once

#include <sys/types.h>

#include <deque>
#include <functional>
#include <vector>

#include "bench/load/logbook.h"
#include "bench/load/measurement.h"
#include "bench/load/topic.h"

namespace millrace::bench {

/// They are called on the thread that keeps the time.
struct Observers {
  std::vector<pid_t> server_processes;  ///< Their CPU time is measured. May be empty.
  std::function<bool(const Pulse& pulse)>
      disk_filling;  ///< Asked many times a second; true ends the stage.
  std::function<void(Duration elapsed, const Pulse& pulse)> on_pulse;
  /// Called whenever the measured time begins, or begins again, and then when it has ended.
  std::function<void()> on_measuring;
  std::function<void()> on_measured;
  /// Whether the files of a segment are gone, as far as that can be told, and not just its records.
  std::function<bool()> has_freed_segment;
};

/// Puts load on brokers, or on an engine. Its calls block.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual Result<void> create_topic(const TopicPlan& plan) = 0;
  virtual Result<Topic> await_topic(const TopicPlan& plan) = 0;
  virtual Result<void> delete_topic(const TopicPlan& plan) = 0;

  /// Ends early if interrupted().
  virtual Result<Measurement> run(const Stage& stage, const Observers& observers) = 0;
};

/// Keeps the time of one stage, on a thread that makes none of the load.
class Timekeeper {
 public:
  static constexpr size_t kMomentsMax = 1000;

  virtual ~Timekeeper() = default;

 protected:
  Timekeeper(const Stage& stage, const Observers& observers)
      : stage_(stage), observers_(observers) {}

  /// For one more thread of the load.
  Logbook& add_logbook() { return logbooks_.emplace_back(stage_); }

  /// Takes the load through the warm-up and the measured time. Yields whether the consumers should
  /// go on to the end of the log.
  bool keep_time();

  /// Once the load has finished.
  Result<Measurement> conclude();

 private:
  virtual void start(Instant time) = 0;
  virtual void end_warmup() = 0;
  /// Returns after the last acknowledgement.
  virtual void stop_producers() = 0;
  /// So far. None if it is not known.
  [[nodiscard]] virtual std::optional<Duration> server_cpu_time() = 0;

  /// Yields false if the stage must end before `deadline`.
  bool watch_until(Instant deadline);
  void await_deletion();
  void take_pulse();

  const Stage& stage_;
  const Observers& observers_;
  std::deque<Logbook> logbooks_;
  Instant started_{};
  Instant measured_from_{};
  Instant stopped_at_{};
  Pulse pulse_;
  uint64_t slowest_ack_us_ = 0;  ///< Since the last moment of the timeline.
  Duration moment_interval_ = std::chrono::milliseconds(100);
  Measurement measurement_;
};

inline Instant now() {
  return std::chrono::steady_clock::now();
}

}  // namespace millrace::bench
