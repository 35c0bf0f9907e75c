#include "storage/log/checkpointer.h"

#include <algorithm>

#include "core/runtime/gate.h"
#include "storage/log/log_writer.h"

namespace millrace {
namespace {

// About half a second of recovery, for bytes that went straight to their segments.
constexpr double kUnflushedBytesMax = kGiB;

// Few syncs in flight leave the device to the foreground; many finish before the journal is full.
constexpr size_t kFlushesCalm = 4;
constexpr size_t kFlushesUrgent = 32;
constexpr double kUrgentPressure = 1.5;

}  // namespace

Checkpointer::Checkpointer(SegmentContext& context, Journal& journal, Backlog& backlog, Save save)
    : context_(context),
      journal_(journal),
      backlog_(backlog),
      save_(std::move(save)),
      wanted_(context.shard.scheduler),
      done_(context.shard.scheduler) {}

double Checkpointer::pressure() const {
  const double memory = static_cast<double>(context_.tails.unwritten_bytes()) /
                        static_cast<double>(context_.unwritten_bytes_max());
  // Until they are written, the space that tails will need can only be guessed.
  const double room = context_.space.shortage() && !backlog_.unflushed.empty() ? 1 : 0;
  return std::max({2 * journal_.fullness(), 2 * memory, room,
                   static_cast<double>(backlog_.unflushed_bytes) / kUnflushedBytesMax});
}

Task<> Checkpointer::run() {
  Scheduler& scheduler = context_.shard.scheduler;
  Instant due = scheduler.now() + context_.options.checkpoint_interval;
  while (!stopping_) {
    const bool forced = requests_met_ < requests_;
    const bool has_work = forced || !backlog_.unflushed.empty() || journal_.fullness() > 0;
    const bool is_due = forced || scheduler.now() >= due;
    if (!is_due && !(has_work && pressure() >= 1)) {
      co_await wanted_.wait_until(due);
      continue;
    }
    if (has_work) {
      co_await checkpoint();
    } else {
      context_.tails.evict_all();  // Nothing was appended for a whole interval.
      context_.shard.buffers.shrink();
    }
    due = scheduler.now() + context_.options.checkpoint_interval;
  }
}

void Checkpointer::stop() {
  stopping_ = true;
  wanted_.notify();
  done_.notify();
}

Task<Result<void>> Checkpointer::force() {
  const uint64_t request = ++requests_;
  wanted_.notify();
  while (requests_met_ < request && !stopping_) {
    const Instant look_again = context_.shard.scheduler.now() + Space::kRetry;
    co_await done_.wait_until(look_again);
    if (const std::optional<Error>& stall = context_.space.stall();
        stall && requests_met_ < request) {
      co_return *stall;
    }
  }
  co_return Result<void>{};
}

Task<> Checkpointer::checkpoint() {
  // Every entry before the mark comes from a log that is listed now, or was flushed earlier.
  const JournalMark mark = journal_.head();
  const uint64_t requests = requests_;
  IntrusiveList<LogWriter, Backlog::Unflushed> logs;
  logs.take_all(backlog_.unflushed);
  backlog_.unflushed_bytes = 0;

  Gate flushes(context_.shard.scheduler);
  while (!logs.empty() && !stopping_) {
    flushes.spawn(logs.front().flush_for_checkpoint());
    co_await flushes.below(pressure() < kUrgentPressure ? kFlushesCalm : kFlushesUrgent);
  }
  co_await flushes.drain();
  if (stopping_) {
    backlog_.unflushed.take_all(logs);
    co_return;
  }

  const Task<Result<void>> save = save_(mark);
  const auto saved = co_await save;
  if (saved.failed_with(ErrorCode::kNoSpace)) {
    context_.space.ran_out();
    const Instant retry = context_.shard.scheduler.now() + Space::kRetry;
    co_await context_.shard.scheduler.sleep_until(retry);
    co_return;
  }
  if (!saved) {
    backlog_.fail(saved.error());
    co_return;
  }
  journal_.reclaim(mark);
  requests_met_ = requests;
  done_.notify();
  context_.shard.metrics.checkpoints.add(1);
}

}  // namespace millrace
