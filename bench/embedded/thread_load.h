#pragma once

#include <atomic>
#include <deque>
#include <optional>
#include <thread>

#include "bench/load/tally.h"
#include "bench/load/workload.h"
#include "library/include/millrace/millrace.h"

namespace millrace::bench {

/// An Error if the call has failed.
Result<void> checked(const millrace_result& result);

/// One thread's share of the producers and consumers, which call the library as a front with an
/// event loop would. The producers keep to the windows and schedules of those that use sockets.
class ThreadLoad {
 public:
  enum class Phase { kWarmup, kMeasured, kStopping, kFinishing };

  /// It is number `index` of `count`.
  ThreadLoad(const Workload& workload, std::span<millrace_partition* const> partitions,
             size_t index, size_t count);

  void start(Instant time);
  void enter(Phase phase) { phase_ = phase; }

  /// After kStopping: returns when every append has its result.
  void await_producers() const { is_drained_.wait(false); }

  /// Returns when the consumers have reached the end.
  Result<void> finish();

  [[nodiscard]] bool has_failed() const { return has_failed_; }
  /// Until finish().
  [[nodiscard]] Duration cpu_time();

  // After finish().

  [[nodiscard]] const Tally& produced() const { return produced_; }
  [[nodiscard]] const Tally& consumed() const { return consumed_; }
  [[nodiscard]] Duration overdue() const { return overdue_; }
  [[nodiscard]] double cpu_share() const { return cpu_share_; }

 private:
  struct Writer;

  /// The appends that would share a Produce request.
  struct Round {
    ThreadLoad& load;
    Writer& writer;
    Instant due{};
    size_t unanswered = 0;
  };

  struct Writer {
    Pace pace;
    std::vector<std::byte> batch;
    size_t next_partition = 0;
    uint64_t started = 0;
    std::vector<Round*> idle;
    Round* current = nullptr;
    size_t unsent = 0;  ///< Of `current`.
  };

  struct Reader {
    ThreadLoad& load;
    millrace_partition* partition;
    int64_t next = 0;
    bool waits = true;
  };

  void run();
  void follow_phase();
  void sleep_until(Instant time) const;
  /// Yields when to call it again at the latest.
  Instant pump(Writer& writer, Instant time);
  void read(Reader& reader);
  bool note(const millrace_result& result);
  static void on_appended(void* round, const millrace_result* result);
  static void on_read(void* reader, const millrace_result* result);
  static bool on_record(void* load, const millrace_record* record);

  const Workload& workload_;
  const std::span<millrace_partition* const> partitions_;
  const size_t records_per_batch_;
  millrace_queue* queue_ = nullptr;
  std::deque<Writer> writers_;
  std::deque<Round> rounds_;
  std::deque<Reader> readers_;
  size_t open_rounds_ = 0;
  size_t open_reads_ = 0;
  Phase seen_phase_ = Phase::kWarmup;
  Instant start_{};
  Tally produced_;
  Tally consumed_;
  Duration overdue_{};
  double cpu_share_ = 0;
  Result<void> outcome_;

  std::atomic<Phase> phase_{Phase::kWarmup};
  std::atomic<bool> is_drained_{false};
  std::atomic<bool> has_failed_{false};
  std::jthread thread_;
};

}  // namespace millrace::bench
