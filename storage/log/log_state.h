#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/intrusive_list.h"
#include "core/runtime/gate.h"
#include "core/runtime/signal.h"
#include "storage/log/producer_table.h"
#include "storage/replica_id.h"
#include "storage/segment/segment.h"

namespace millrace {

/// A boundary between batches.
struct LogPoint {
  Offset offset;   ///< Of the first record after it.
  Offset segment;  ///< The base offset of the segment that `position` refers to.
  uint64_t position = 0;
  Timestamp latest_time = kNoTimestamp;  ///< The largest in that segment before the point.
};

/// A point below which the log is on stable media, and all that recovery needs to start there.
struct RecoveryPoint {
  Offset offset;
  Offset segment;
  SegmentSummary summary;
  std::vector<ProducerState> producers;
  bool complete =
      false;  ///< Whether a clean stop has trimmed the files and closed the indexes here.
};

struct LogSpec {
  ReplicaId id;
  std::string directory;
  LogOptions options;
  Offset start_min;  ///< Records before this were deleted by whoever wrote the directory before.
};

/// Has `signal` notified once, at the next change of a log. It lets one waiter watch many logs.
struct LogWatch : ListHook<> {
  Signal* signal = nullptr;
};

/// What a log's writer, its readers and its recovery share.
struct LogState {
  struct Slot {
    Offset base;
    std::unique_ptr<Segment> segment;  ///< Null for a sealed one that nobody has read yet.
  };

  LogState(SegmentContext& shared, LogSpec log_spec)
      : context(shared),
        spec(std::move(log_spec)),
        changed(shared.shard.scheduler),
        users(shared.shard.scheduler) {}

  [[nodiscard]] Segment& active() const { return *segments.back().segment; }

  /// The recovery point that `end` becomes once the log is synced and `index` is stored.
  [[nodiscard]] RecoveryPoint point_at_end(const IndexSummary& index) {
    return {.offset = end.offset,
            .segment = end.segment,
            .summary = {.size = end.position, .started = active().started(), .index = index},
            .producers = producers.snapshot(context.shard.clock.wall_time())};
  }

  /// Wakes all who wait for `committed` to move or for `failure` to be set.
  void notify() {
    changed.notify();
    while (!watches.empty()) {
      watches.pop_front().signal->notify();
    }
  }

  SegmentContext& context;
  LogSpec spec;                ///< Only its options ever change.
  std::vector<Slot> segments;  ///< Oldest first. Empty only if recovery has set `failure`.

  LogPoint end;        ///< After the last batch appended.
  LogPoint committed;  ///< All before it is as durable as the options ask. Never past `end`.
  RecoveryPoint recovery_point;
  ProducerTable producers;       ///< As of `end`.
  std::optional<Error> failure;  ///< Final: nothing more is appended or committed.

  Signal changed;
  IntrusiveList<LogWatch> watches;
  Gate users;  ///< All that may touch the log after a suspension.
};

}  // namespace millrace
