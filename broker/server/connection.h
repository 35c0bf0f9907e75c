#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "broker/handlers/handler.h"
#include "broker/server/exchange_pool.h"
#include "broker/server/frame_reader.h"
#include "broker/server/reply_sender.h"
#include "core/runtime/gate.h"
#include "core/runtime/semaphore.h"
#include "core/runtime/signal.h"

namespace millrace {

/// One client's pipeline. A reading loop starts the requests in order, they finish in any order,
/// and a writing loop answers them in order, with all the replies that are ready in one send.
class Connection {
 public:
  /// Reading pauses while this many requests are unanswered, or while they hold this much.
  static constexpr size_t kInFlightMax = 64;
  static constexpr size_t kInFlightBytesMax = 32 * kMiB;

  Connection(std::unique_ptr<Socket> socket, Session session, RequestMemory& request_memory,
             ExchangePool& exchanges);

  /// Finishes when the connection is closed and nothing of it is in flight.
  Task<> run();

  /// Takes no more requests, and closes once those in flight are answered.
  void close_when_answered();

  /// Closes at once. The requests in flight still run to their end.
  void abort();

  /// Closes the connection if a request that holds memory is overdue.
  void check_progress();

 private:
  enum class Stage { kRunning, kAwaitingTurn, kFinished };

  struct Slot {
    std::unique_ptr<Exchange> exchange;
    size_t handler = 0;  ///< Its place in kHandlers.
    Stage stage = Stage::kRunning;
    size_t bytes = 0;  ///< Its part of `in_flight_bytes_`.
  };

  Task<> read_requests();
  Result<Slot*> admit(Frame& frame);
  Task<> start(Slot& slot, Frame frame);
  Task<> finish(Slot& slot, Semaphore::Permit memory);

  Task<> write_replies();
  Task<> send_finished();
  void retire_oldest();

  void close_because(const Error& cause);
  [[nodiscard]] Slot& slot(size_t number) { return slots_[number % kInFlightMax]; }
  [[nodiscard]] bool has_room() const {
    return admitted_ - answered_ < kInFlightMax && in_flight_bytes_ < kInFlightBytesMax;
  }

  std::unique_ptr<Socket> socket_;
  Session session_;
  ExchangePool& exchanges_;
  FrameReader frames_;
  ReplySender sender_;

  /// Requests are numbered from 0, and [answered_, admitted_) are in flight.
  std::array<Slot, kInFlightMax> slots_;
  size_t admitted_ = 0;
  size_t answered_ = 0;
  size_t in_flight_bytes_ = 0;

  bool closing_ = false;  ///< No more requests are admitted.
  bool aborted_ = false;  ///< No more replies are sent.
  Gate concurrent_;       ///< The unfinished requests of Flow::kConcurrent.
  Signal wake_reader_;
  Signal wake_writer_;
};

}  // namespace millrace
