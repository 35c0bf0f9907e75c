#pragma once

#include <memory>
#include <vector>

#include "bench/load/dialer.h"
#include "bench/load/produce_frame.h"
#include "bench/load/tally.h"
#include "bench/load/topic.h"
#include "bench/load/workload.h"

namespace millrace::bench {

/// One producer's connection to one leader. It takes that leader's partitions in turn.
///
/// Unpaced, it keeps kClosedLoopWindow requests in flight. Paced, it sends each when it is due, and
/// latency runs from then, so that a stall is charged to every request that it held up.
class Producer {
 public:
  static constexpr size_t kClosedLoopWindow = 5;
  static constexpr size_t kPacedWindow = 256;

  /// `number` counts from 0 among the workload's producers. The references must outlive it.
  Producer(Dialer& dialer, std::unique_ptr<Connection> connection, const Workload& workload,
           const Topic& topic, const Leader& leader, size_t number, Tally& tally);

  /// Run both at once. They finish after stop() and the last reply, or when either fails.
  Task<Result<void>> send_requests(Instant start);
  Task<Result<void>> read_replies();

  void stop();
  /// Stops without waiting for replies.
  void abort();

  /// How long the next request has been due. Zero if the workload is not paced.
  [[nodiscard]] Duration overdue(Instant now) const;

 private:
  void prepare_request(Instant scheduled);
  Result<void> count_reply(Instant now);
  Task<Result<void>> await_unacknowledged();

  const Clock& clock_;
  std::unique_ptr<Connection> connection_;
  const Workload& workload_;
  const std::vector<PartitionIndex>& partitions_;
  Tally& tally_;
  Pace pace_;
  size_t records_per_batch_;
  ProduceFrame frame_;
  protocol::ProduceResponse reply_;

  Instant start_{};
  size_t next_partition_;
  uint64_t sent_ = 0;
  uint64_t answered_ = 0;
  std::vector<Instant> scheduled_;  ///< A ring, with a slot for each request that may be in flight.
  bool stopping_ = false;
  Signal may_send_;
  Signal may_read_;
};

}  // namespace millrace::bench
