#pragma once

#include <sys/types.h>

#include <functional>
#include <vector>

#include "bench/load/measurement.h"
#include "bench/load/topic.h"
#include "bench/load/workload.h"

namespace millrace::bench {

struct Observers {
  std::vector<pid_t> server_processes;  ///< Their CPU time is measured. May be empty.
  std::function<bool()> disk_filling;   ///< Asked many times a second; true ends the run.
};

/// Puts load on brokers, or on an engine. Its calls block.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual Result<void> create_topic(const TopicPlan& plan) = 0;
  virtual Result<void> delete_topic(const TopicPlan& plan) = 0;

  /// Runs `workload` on a topic that create_topic() has just made. Ends early if interrupted().
  virtual Result<Measurement> run(const Workload& workload, const TopicPlan& plan,
                                  const Observers& observers) = 0;
};

/// Keeps the time of one run, on a thread that makes none of the load.
class TimedRun {
 public:
  virtual ~TimedRun() = default;

 protected:
  TimedRun(const Workload& workload, const Observers& observers)
      : workload_(workload), observers_(observers) {}

  /// Takes the producers through the warm-up and the measured time.
  void produce();

  /// Adds what one thread of the load has seen.
  void count(const Tally& produced, const Tally& consumed, Duration overdue, double cpu_share);
  [[nodiscard]] Measurement conclude();

 private:
  virtual void start(Instant time) = 0;
  virtual void end_warmup() = 0;
  /// Returns after the last acknowledgement.
  virtual void stop_producers() = 0;
  [[nodiscard]] virtual bool has_failed() = 0;
  /// So far. None if it is not known.
  [[nodiscard]] virtual std::optional<Duration> server_cpu_time() = 0;

  /// Yields false if the run must end before `deadline`.
  bool watch_until(Instant deadline);

  const Workload& workload_;
  const Observers& observers_;
  Instant measured_from_{};
  Instant stopped_at_{};
  Measurement measurement_;
};

inline Instant now() {
  return std::chrono::steady_clock::now();
}

}  // namespace millrace::bench
