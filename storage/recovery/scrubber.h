#pragma once

#include "storage/log/log_set.h"
#include "storage/log/upkeep.h"

namespace millrace {

/// Checks what is stored, slowly, since neither a splice nor a restart does. A segment that a
/// reader has stumbled over is checked at once. It rebuilds a bad index, and stops a damaged log.
class Scrubber {
 public:
  Scrubber(SegmentContext& context, LogSet& logs, Backlog& backlog)
      : context_(context), logs_(logs), backlog_(backlog), rounds_(context.shard.scheduler) {}

  /// Finishes after stop().
  Task<> run();
  void stop();

 private:
  Task<> make_passes();
  Task<> scrub_log(Log& log);
  Task<> follow_suspicions();
  Task<> scrub_segment(Log& log, Offset base, Pacer& pacer);
  Task<> mend_indexes(Log& log, Offset base, std::string bad_index);

  SegmentContext& context_;
  LogSet& logs_;
  Backlog& backlog_;
  Rounds rounds_;
};

}  // namespace millrace
