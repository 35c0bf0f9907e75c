#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/base/ids.h"
#include "core/base/result.h"
#include "core/base/time.h"
#include "core/io/extent.h"
#include "core/runtime/scheduler.h"
#include "engine/api/catalog.h"

namespace millrace {

/// Asks for whole batches of one partition, from the one that contains `offset`.
struct Read {
  /// `topic` must have the partition, and need not outlive this call.
  Read(const Topic& topic, PartitionIndex index, Offset from, size_t limit)
      : partition(topic.partitions[index.value]), offset(from), bytes_max(limit) {}

  PartitionRef partition;
  Offset offset;
  size_t bytes_max;
  Offset until = kLastOffset;  ///< Above `offset`. No later batch begins at or after it.
  void* tag = nullptr;         ///< The caller's own.
  /// With `read.path=copy`, it may get nothing while other readers hold all of the shard's memory.
  bool deferrable = false;

  /// kOffsetOutOfRange, kNotLeader, kNotFound (the topic has been deleted), or kIo for failed
  /// storage.
  std::optional<Error> error;
  Offset log_start = kNoOffset;
  Offset high_watermark = kNoOffset;
  /// On loan until Port::release(). They may be another shard's: use them, but never copy them.
  std::span<const Extent> extents;
  size_t bytes = 0;         ///< The sum over `extents`.
  Offset next = kNoOffset;  ///< Where the log goes on after them, if there are any.

  [[nodiscard]] bool caught_up() const { return !error && offset >= high_watermark; }
};

class ParkingLot;

/// Reads that have caught up, and wait beside their logs from one Port::read() to the next. They
/// cost nothing while their partitions stay as they are. It holds at most one for each partition.
class ParkedReads {
 public:
  ParkedReads();
  ~ParkedReads();

  /// Takes out the read of this partition, if there is one. Not during a Port::read().
  void drop(PartitionRef partition);

 private:
  friend class ReadRouter;

  std::vector<std::unique_ptr<ParkingLot>> by_shard_;  ///< Each is made when first needed.
};

/// The reads of one request. Meant for reuse, since it keeps its capacity.
class Reads {
 public:
  explicit Reads(Scheduler& scheduler);
  ~Reads();

  /// Left alone from Port::read() until Port::release() has finished.
  std::vector<Read> items;

  /// Over all items, which are served in order. The first batch of the first item that has any is
  /// returned whole, even if it exceeds this limit and the item's.
  size_t bytes_max = SIZE_MAX;

  /// Port::read() waits for this much, but not past the deadline, nor if an item has an error.
  size_t bytes_min = 0;
  Instant deadline = Instant::min();

  /// Optional. Port::read() then parks there each item that has caught up, in place of any earlier
  /// read of its partition. It takes out those whose partitions have changed, and adds them to
  /// `items`.
  ParkedReads* parked = nullptr;

  /// Makes a Port::read() in progress stop waiting, by moving the deadline into the past.
  void hurry();

 private:
  friend class ReadRouter;

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace
