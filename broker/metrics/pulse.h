#pragma once

#include <atomic>

#include "core/io/shard_context.h"
#include "core/runtime/signal.h"

namespace millrace {

/// A timer on one shard, whose lateness shows a stall whatever its cause: a long computation, a
/// call that blocks, or a CPU that was taken away. Any thread may read what is public.
class Pulse {
 public:
  Pulse(ShardContext& shard, Duration stall_min)
      : shard_(shard), stall_min_(stall_min), stop_requested_(shard.scheduler) {}

  /// Both are awaited on the shard. The first finishes after the second.
  Task<> run();
  Task<> stop();

  /// How long the shard has been stalled, if it is now.
  [[nodiscard]] Duration overdue() const;

  Counter stalls;
  Counter stalled_ns;
  // As of the last beat.
  Counter cpu_ns;
  Counter buffer_bytes;

 private:
  ShardContext& shard_;
  const Duration stall_min_;
  std::atomic<Instant> due_ = kNever;
  bool stopping_ = false;
  Signal stop_requested_;
};

}  // namespace millrace
