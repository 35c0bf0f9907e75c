#pragma once

#include <memory>
#include <span>
#include <vector>

#include "bench/load/dialer.h"
#include "bench/load/logbook.h"

namespace millrace::bench {

/// Reads some of one leader's partitions, with one fetch in flight. Where retention has overtaken
/// it, it goes on from the log's start.
class Consumer {
 public:
  /// `partitions` is sorted. The references must outlive it.
  Consumer(Dialer& dialer, std::unique_ptr<Connection> connection, const Stage& stage,
           std::span<const PartitionIndex> partitions, Logbook& logbook);

  /// Finishes once it has read all that the stage asks for, or all that was written before
  /// finish(), or the log has ended too soon for the dialer's timeout. A refused fetch is a
  /// failure.
  Task<Result<void>> run();

  void finish() { finishing_ = true; }
  /// Stops after the fetch in flight.
  void stop() { stopping_ = true; }
  void abort() { connection_->shutdown(); }

 private:
  /// Yields false if nothing is left to fetch.
  bool prepare_request();
  /// Yields whether every partition has been read to the end of its log.
  Result<bool> count_reply(Instant now);
  Result<Reading*> reading_of(int32_t partition);
  Task<Result<void>> skip_deleted();

  const Clock& clock_;
  Duration patience_;
  std::unique_ptr<Connection> connection_;
  const Stage& stage_;
  Logbook& logbook_;
  std::vector<Reading> readings_;
  size_t first_to_ask_ = 0;
  protocol::FetchRequest request_;
  protocol::FetchResponse reply_;
  std::vector<int32_t> out_of_range_;
  bool finishing_ = false;
  bool stopping_ = false;
};

}  // namespace millrace::bench
