#pragma once

#include <memory>
#include <span>

#include "bench/load/connection.h"
#include "bench/load/tally.h"
#include "bench/load/topic.h"
#include "bench/load/workload.h"

namespace millrace::bench {

/// Follows the tail of some of one leader's partitions, with one fetch in flight.
class Consumer {
 public:
  /// `partitions` is sorted. The references must outlive it.
  Consumer(const Clock& clock, std::unique_ptr<Connection> connection, const Workload& workload,
           const Topic& topic, std::span<const PartitionIndex> partitions, Tally& tally);

  /// Finishes once it has read all that was written before stop(). A refused fetch is a failure.
  Task<Result<void>> run();

  void stop() { stopping_ = true; }
  /// Stops without reading the rest.
  void abort() { connection_->shutdown(); }

 private:
  using Position = protocol::FetchRequest::Topic::Partition;

  /// Yields whether every partition has been read to its end.
  Result<bool> count_reply(Instant now);
  Result<void> count_batches(Bytes batches, Position& position, Instant now);

  const Clock& clock_;
  std::unique_ptr<Connection> connection_;
  const Workload& workload_;
  Tally& tally_;
  protocol::FetchRequest request_;
  protocol::FetchResponse reply_;
  bool stopping_ = false;
};

}  // namespace millrace::bench
