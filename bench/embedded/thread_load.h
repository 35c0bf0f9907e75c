#pragma once

#include <atomic>
#include <deque>
#include <optional>
#include <thread>

#include "bench/load/logbook.h"
#include "library/include/millrace/millrace.h"

namespace millrace::bench {

/// An Error if the call has failed.
Result<void> checked(const millrace_result& result);

/// One thread's share of the producers and consumers, which call the library as a front with an
/// event loop would. The producers keep to the windows and schedules of those that use sockets.
class ThreadLoad {
 public:
  enum class Phase { kWarmup, kMeasured, kStopping, kReadingRest, kFinishing };

  struct Share {
    size_t index = 0;
    size_t count = 1;
  };

  /// The references must outlive it.
  ThreadLoad(const Stage& stage, std::span<millrace_partition* const> partitions, Share share,
             const Deck& deck, Logbook& logbook);

  void start(Instant time);
  void enter(Phase phase) { phase_ = phase; }

  /// After kStopping: returns when every append has its result.
  void await_producers() const { is_drained_.wait(false); }

  /// Ends the thread. The consumers may first read what is left.
  void finish(bool reads_rest);

  /// Until finish().
  [[nodiscard]] Duration cpu_time();

 private:
  struct Writer;
  struct Round;

  struct Append {
    Round* round;
    Lot* lot;
  };

  /// The appends that would share a Produce request.
  struct Round {
    ThreadLoad& load;
    Writer& writer;
    std::vector<Lot> lots;
    std::vector<Append> appends;
    size_t unanswered = 0;
  };

  struct Writer {
    Seat seat;
    std::unique_ptr<Feed> feed;
    std::vector<Round*> idle;
    Round* current = nullptr;
    size_t unsent = 0;  ///< Of `current`.
  };

  struct Reader {
    ThreadLoad& load;
    Reading reading;
    bool waits = true;
  };

  void run();
  void follow_phase();
  void sleep_until(Instant time) const;
  /// Yields when to call it again at the latest.
  Instant pump(Writer& writer, Instant time);
  void begin_round(Writer& writer, Instant time);
  void read(Reader& reader);
  void count_loan(const millrace_loan* loan, Reading& reading);
  bool note(const Result<void>& outcome);
  static void on_appended(void* append, const millrace_result* result);
  static void on_read(void* reader, const millrace_result* result);

  const Stage& stage_;
  const std::span<millrace_partition* const> partitions_;
  Logbook& logbook_;
  BatchMaker maker_;
  std::vector<std::byte> scratch_;
  millrace_queue* queue_ = nullptr;
  std::deque<Writer> writers_;
  std::deque<Round> rounds_;
  std::deque<Reader> readers_;
  size_t open_rounds_ = 0;
  size_t open_reads_ = 0;
  Phase seen_phase_ = Phase::kWarmup;

  std::atomic<Phase> phase_{Phase::kWarmup};
  std::atomic<bool> is_drained_{false};
  std::jthread thread_;
};

}  // namespace millrace::bench
