#pragma once

#include "storage/log/log_set.h"
#include "storage/log/upkeep.h"

namespace millrace {

/// Goes round the logs that are compacted, and gives a round to each that is due, one at a time.
class Compactor {
 public:
  Compactor(SegmentContext& context, LogSet& logs, Backlog& backlog)
      : context_(context), logs_(logs), backlog_(backlog), rounds_(context.shard.scheduler) {}

  /// Finishes after stop().
  Task<> run();
  void stop() { rounds_.stop(); }

 private:
  /// Yields whether it has got further with the log.
  Task<bool> attend_to(LogState& log);
  void report(LogState& log, const Error& error);

  SegmentContext& context_;
  LogSet& logs_;
  Backlog& backlog_;
  Rounds rounds_;
};

}  // namespace millrace
