#pragma once

#include <memory>
#include <vector>

#include "bench/load/dialer.h"
#include "bench/load/logbook.h"
#include "bench/load/produce_frame.h"

namespace millrace::bench {

/// One producer's connection to one leader. It sends what its feed makes due, and latency runs from
/// the records' arrival, so that a stall is charged to every request that it held up.
class Producer {
 public:
  /// The references must outlive it.
  Producer(Dialer& dialer, std::unique_ptr<Connection> connection, const Stage& stage, Seat seat,
           BatchMaker& maker, Logbook& logbook);

  /// Run both at once, this one first. They finish with the last reply after stop() or the feed's
  /// end, or when either fails.
  Task<Result<void>> send_requests(Instant start);
  Task<Result<void>> read_replies();

  void stop();
  /// Stops without waiting for replies.
  void abort();

 private:
  std::vector<Lot>& lots_of(uint64_t request) { return in_flight_[request % in_flight_.size()]; }
  Result<void> count_reply(Instant now);
  Task<Result<void>> await_unacknowledged();

  const Clock& clock_;
  std::unique_ptr<Connection> connection_;
  const Stage& stage_;
  Seat seat_;
  BatchMaker& maker_;
  Logbook& logbook_;
  ProduceFrame frame_;
  protocol::ProduceResponse reply_;
  std::vector<Lot> accepted_;

  std::unique_ptr<Feed> feed_;
  std::vector<std::vector<Lot>> in_flight_;  ///< A ring. Each request's are sorted by partition.
  uint64_t sent_ = 0;
  uint64_t answered_ = 0;
  bool stopping_ = false;
  Signal may_send_;
  Signal may_read_;
};

}  // namespace millrace::bench
