#pragma once

#include <atomic>
#include <span>

#include "bench/load/stage.h"
#include "bench/load/tally.h"
#include "core/base/metrics.h"

namespace millrace::bench {

/// How far a stage has come. Its counts include the warm-up.
struct Pulse {
  uint64_t produced_records = 0;
  uint64_t produced_bytes = 0;
  uint64_t consumed_records = 0;
  uint64_t slowest_ack_us = 0;  ///< Since the pulse was last taken.
  bool has_trimmed = false;     ///< A log's start has moved.
  bool has_work_left = false;   ///< In a stage that is not timed.
  bool has_failed = false;
};

/// A consumer's place in one partition.
struct Reading {
  PartitionIndex partition;
  Offset next;
  Offset until = kLastOffset;

  [[nodiscard]] bool is_done() const { return next >= until; }
};

/// All that one thread of the load sees in a stage, whether it speaks to sockets or to the library.
/// Only that thread may use it until the stage has ended, except for add_pulse_to().
class Logbook {
 public:
  explicit Logbook(const Stage& stage);

  void begin_measuring(Instant now);
  void end_warmup(Instant now);
  void end_measuring(Instant now);
  /// For a producer that is stopped while its next request is `due`.
  void note_stop(Instant due, Instant now);

  void note_stored(const Lot& lot, Offset base, Offset log_start);
  void note_refused(const Lot& lot, protocol::KafkaError error);
  /// Counts a request's batches that were not refused. With acks=0 they have only been sent.
  void note_answer(std::span<const Lot> lots, Instant now);

  [[nodiscard]] Reading reading_of(PartitionIndex partition) const;
  /// Checks and counts whole batches, of which the last may be cut short. kCorrupt for a bad one.
  Result<void> note_batches(Bytes batches, Reading& reading, Instant now);
  void note_deleted(Reading& reading, Offset log_start);

  /// A stage that is not timed ends once every piece of work that was begun is done.
  void begin_work() { ++work_left_; }
  void finish_work() { --work_left_; }
  /// Keeps the first.
  void note_failure(const Error& error);

  /// From any one thread.
  void add_pulse_to(Pulse& pulse);

  [[nodiscard]] const Result<void>& outcome() const { return outcome_; }
  [[nodiscard]] const Tally& produced() const { return produced_; }
  [[nodiscard]] const Tally& consumed() const { return consumed_; }
  /// The part of the measured time that the thread spent on its CPU.
  [[nodiscard]] double cpu_share() const { return cpu_share_; }
  /// How far the slowest paced producer was behind its schedule when it was stopped.
  [[nodiscard]] Duration overdue() const { return overdue_; }

 private:
  void note_latency(const Lot& lot, Instant now);

  const Stage& stage_;
  Result<void> outcome_;
  Tally produced_;
  Tally consumed_;
  Instant measuring_since_{};
  Duration cpu_time_before_{};
  double cpu_share_ = 0;
  Duration overdue_{};

  Counter produced_records_;
  Counter produced_bytes_;
  Counter consumed_records_;
  std::atomic<uint64_t> slowest_ack_us_{0};
  std::atomic<size_t> work_left_{0};
  std::atomic<bool> has_trimmed_{false};
  std::atomic<bool> has_failed_{false};
};

}  // namespace millrace::bench
