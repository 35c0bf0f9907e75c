#pragma once

#include <deque>

#include "storage/log/log_set.h"
#include "storage/log/upkeep.h"

namespace millrace {

/// Deletes the segments that have expired. A log's new start is durable before any file goes, so
/// that recovery can tell deletion from loss.
class Retention {
 public:
  Retention(SegmentContext& context, LogSet& logs, Backlog& backlog)
      : context_(context), logs_(logs), backlog_(backlog), rounds_(context.shard.scheduler) {}

  /// Finishes after stop().
  Task<> run();
  void stop() { rounds_.stop(); }

  /// Has the next round start now.
  void wake() { rounds_.wake(); }

 private:
  struct Deletion {
    explicit Deletion(LogState& log) : claim(log) {}

    UpkeepClaim claim;
    Offset first_kept;
  };

  Task<Result<void>> take_round();
  Task<Result<Offset>> first_to_keep(Log& log);
  Task<Result<void>> carry_out(std::deque<Deletion>& deletions);

  SegmentContext& context_;
  LogSet& logs_;
  Backlog& backlog_;
  Rounds rounds_;
  /// Whether the next round is to come soon: the last has left something, or there has been none.
  bool unfinished_ = true;
};

}  // namespace millrace
