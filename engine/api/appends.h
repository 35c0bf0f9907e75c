#pragma once

#include <optional>
#include <vector>

#include "core/base/bytes.h"
#include "core/base/ids.h"
#include "core/base/result.h"
#include "core/base/time.h"
#include "core/buffer/buffer.h"
#include "core/runtime/gate.h"
#include "core/runtime/semaphore.h"
#include "engine/api/catalog.h"

namespace millrace {

enum class Acks {
  kLeader,  ///< The leader has stored the batch. It can be lost with that leader.
  kAll,     ///< Every in-sync replica has, and there are at least `min.insync.replicas` of them.
};

/// One record batch for one partition. It is stored whole or not at all.
struct Append {
  /// `topic` must have the partition, and need not outlive this call.
  Append(const Topic& topic, PartitionIndex index, MutableBytes bytes)
      : partition(topic.partitions[index.value]), rules(topic.rules), batch(bytes) {}

  PartitionRef partition;
  BatchRules rules;
  MutableBytes batch;  ///< The engine may overwrite the bytes, and point this at others.
  /// Its producer has only just sent the one before. So if the log does not know the producer, it
  /// has not forgotten it but lacks that batch, and this one is out of order.
  bool follows_closely = false;

  /// Nothing was stored after any of BatchChecker's errors, kOutOfOrderSequence,
  /// kStaleProducerEpoch, kTooFewInSync, or kNotFound (the topic has been deleted). The outcome is
  /// unknown after kNotLeader, kUnderReplicated, kTimedOut, and kIo, which stands for every failure
  /// of the storage.
  std::optional<Error> error;
  Offset base_offset = kNoOffset;  ///< For an idempotent retry, that of the original.
  Offset end_offset = kNoOffset;
  LeaderEpoch epoch = kNoEpoch;  ///< In which the leader took the batch.
  Offset log_start = kNoOffset;
  Timestamp append_time = kNoTimestamp;  ///< Only under LogAppendTime, and not for a retry.
};

/// The appends of one request, which cross to each other shard in one message. Meant for reuse,
/// since it keeps its capacity.
class Appends {
 public:
  explicit Appends(Scheduler& scheduler) : parts_(scheduler), payload_dropped_(scheduler) {}

  /// Left alone from Port::submit() until finished().
  std::vector<Append> items;

  Acks acks = Acks::kAll;
  Instant deadline = kNever;  ///< For the other replicas to store the batches.

  /// Optional: a reference that keeps the batches alive. The engine drops it when it can: if all
  /// are for this shard, then once they are copied, which is long before they are durable.
  Buffer payload;

  Task<> payload_dropped() {
    while (payload_users_ > 0) {
      co_await payload_dropped_.wait();
    }
  }

  /// Finishes when every item is as durable as its topic asks, or has an error.
  Task<> finished() { return parts_.drain(); }

 private:
  friend class AppendRouter;

  /// A batch that outgrew its place in the payload when it was recompressed.
  struct GrownBatch {
    Semaphore::Permit memory;
    Buffer bytes;
  };

  Gate parts_;
  size_t payload_users_ = 0;
  Signal payload_dropped_;
  std::vector<GrownBatch> grown_;  ///< These go when the payload does.
};

}  // namespace millrace
