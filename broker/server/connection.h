#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <vector>

#include "broker/handlers/handler.h"
#include "broker/server/door.h"
#include "broker/server/exchange_pool.h"
#include "broker/server/frame_reader.h"
#include "broker/server/reply_sender.h"
#include "core/runtime/gate.h"
#include "core/runtime/semaphore.h"
#include "core/runtime/signal.h"

namespace millrace {

/// What the connections of one shard have in common.
struct ConnectionCommons {
  ConnectionCommons(ShardContext& shard, const Settings& settings);

  RequestMemory request_memory;
  ExchangePool exchanges;
  /// Reading pauses while this many of a connection's requests are unanswered, or hold this much.
  size_t in_flight_max;
  size_t in_flight_bytes_max;
  std::chrono::milliseconds idle_time_max;  ///< Unless it is positive, there is no limit.
};

/// One client's pipeline. A reading loop starts the requests in order, they finish in any order,
/// and a writing loop answers them in order, with all the replies that are ready in one send.
class Connection {
 public:
  Connection(std::unique_ptr<Socket> socket, Session session, ConnectionCommons& commons,
             Door& door);

  /// Finishes when the connection is closed and nothing of it is in flight.
  Task<> run();

  /// Takes no more requests, and closes once those in flight are answered.
  void close_when_answered();

  /// Closes at once. The requests in flight still run to their end.
  void abort();

  /// To be called about once a second. Closes the connection if it has been idle for too long, or
  /// if a request that holds memory is overdue.
  void check_progress(Instant now);

  /// What it holds while it waits for its client, if that has done nothing between the last checks.
  struct Hoard {
    Instant since;
    size_t pooled_bytes = 0;
    size_t heap_bytes = 0;
  };
  [[nodiscard]] Hoard hoard() const;

  /// Aborts, for a reason that is logged and counted.
  void evict(const Error& cause);

 private:
  enum class Stage { kRunning, kAwaitingTurn, kFinished };

  struct Slot {
    std::unique_ptr<Exchange> exchange;
    size_t handler = 0;  ///< Its place in kHandlers.
    Stage stage = Stage::kRunning;
    size_t bytes = 0;  ///< Its part of `in_flight_bytes_`.
    Instant arrived_at;
  };

  Task<> read_requests();
  Result<Slot*> admit(Frame& frame);
  Task<> start(Slot& slot, Frame frame);
  Task<> finish(Slot& slot, Semaphore::Permit memory);

  Task<> write_replies();
  Task<> send_finished();
  void retire_oldest(Instant now);

  void close_because(const Error& cause);
  [[nodiscard]] Slot& slot(size_t number) { return slots_[number & (slots_.size() - 1)]; }
  [[nodiscard]] bool has_room() const {
    return admitted_ - answered_ < commons_.in_flight_max &&
           in_flight_bytes_ < commons_.in_flight_bytes_max;
  }

  std::unique_ptr<Socket> socket_;
  Session session_;
  ConnectionCommons& commons_;
  DoorCounters& counters_;
  bool encrypts_;
  FrameReader frames_;
  ReplySender sender_;

  /// Requests are numbered from 0, and [answered_, admitted_) are in flight. The number of slots
  /// is a power of two.
  std::vector<Slot> slots_;
  size_t admitted_ = 0;
  size_t answered_ = 0;
  size_t in_flight_bytes_ = 0;

  // As of the last check_progress().
  size_t admitted_seen_ = 0;
  size_t answered_seen_ = 0;
  Instant quiet_since_;
  bool is_quiet_ = false;

  bool sending_ = false;
  bool closing_ = false;  ///< No more requests are admitted.
  bool aborted_ = false;  ///< No more replies are sent.
  Gate concurrent_;       ///< The unfinished requests of Flow::kConcurrent.
  Signal wake_reader_;
  Signal wake_writer_;
};

}  // namespace millrace
