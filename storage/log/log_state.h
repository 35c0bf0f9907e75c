#pragma once

#include <optional>
#include <string>

#include "core/base/intrusive_list.h"
#include "core/runtime/gate.h"
#include "core/runtime/signal.h"
#include "storage/log/recovery_point.h"
#include "storage/log/segment_list.h"
#include "storage/segment/segment_check.h"

namespace millrace {

/// A boundary between batches.
struct LogPoint {
  Offset offset;   ///< Of the first record after it.
  Offset segment;  ///< The base offset of the segment that `position` refers to.
  uint64_t position = 0;
  Timestamp latest_time = kNoTimestamp;  ///< The largest in that segment before the point.
};

struct LogSpec {
  ReplicaId id;
  std::string directory;
  LogOptions options;
  Offset start_min;  ///< Records before this were deleted by whoever wrote the directory before.
  /// That of every new batch, on a node that stands alone. None for a replica in a cluster.
  std::optional<LeaderEpoch> sole_epoch;
};

/// Has `signal` notified once, at the next change of a log. It lets one waiter watch many logs.
struct LogWatch : ListHook<> {
  Signal* signal = nullptr;
  IntrusiveList<LogWatch>* fired = nullptr;  ///< If set, the watch moves there.
};

/// Is told of each change to a log at once, before any waiter runs.
class LogObserver {
 public:
  virtual void log_changed() = 0;

 protected:
  ~LogObserver() = default;
};

/// What a log's writer, its readers, its recovery and its upkeep share.
struct LogState {
  LogState(SegmentContext& shared, LogSpec log_spec);

  [[nodiscard]] Segment& active() const { return segments.from_last(0); }

  /// Readers are given the records below this, and only those may be expired or compacted.
  [[nodiscard]] Offset high_watermark() const {
    return spec.sole_epoch ? committed.offset : point.history.replicated_end;
  }

  /// Adds an empty segment, and moves `end` there. It makes no file.
  void start_segment(Offset base);

  /// What `end` becomes once the log is synced and `index` is stored.
  [[nodiscard]] SyncedEnd synced_at_end(const IndexSummary& index);

  /// What the files of a segment, which is not past the synced end, must hold.
  [[nodiscard]] SegmentClaims claims_of(Offset base) const;

  /// Stops this log alone, and tells the operator what to do.
  void stop_for_damage(std::string_view cause);

  /// Whether background work is to leave the log alone.
  [[nodiscard]] bool is_stopped() const { return failure || damage || closing || truncating; }

  /// Whether freeing space must not take its time.
  [[nodiscard]] bool is_hurried() const { return is_stopped() || context.space.shortage(); }

  /// Tells of a move of `start` or `committed`, or that the log has stopped.
  void notify() {
    if (observer != nullptr) {
      observer->log_changed();
    }
    wake_waiters();
  }

  void wake_waiters() {
    changed.notify();
    while (!watches.empty()) {
      LogWatch& watch = watches.pop_front();
      if (watch.fired != nullptr) {
        watch.fired->push_back(watch);
      }
      watch.signal->notify();
    }
  }

  SegmentContext& context;
  LogSpec spec;          ///< Only its options ever change.
  SegmentList segments;  ///< Empty only if recovery has found damage.

  Offset start;             ///< Of readers. It follows `point.history.start` once that is durable.
  LogPoint end;             ///< After the last batch appended.
  LogPoint committed;       ///< All before it is as durable as the options ask. Never past `end`.
  EpochHistory epochs;      ///< As of `end`.
  ProducerTable producers;  ///< Likewise.
  RecoveryPoint point;      ///< For the next checkpoint.

  std::optional<Error> failure;  ///< Final: nothing more is written or committed.
  std::optional<Error> damage;   ///< Final: nothing more is appended or read.
  bool closing = false;
  bool truncating = false;
  bool in_upkeep = false;    ///< Sealed segments are changed by one task at a time.
  bool uncleanable = false;  ///< Compaction has met records that it cannot read.

  LogObserver* observer = nullptr;
  Signal changed;
  IntrusiveList<LogWatch> watches;
  Gate users;  ///< All that may touch the log after a suspension.
};

}  // namespace millrace
