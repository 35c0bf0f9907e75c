#include "storage/log/log_writer.h"

#include <algorithm>

namespace millrace {
namespace {

// Journalled bytes follow to their segment in pieces of at least this size.
constexpr uint64_t kWriteBehindBytes = 256 * kKiB;

bool is_after(const LogPoint& point, const LogPoint& other) {
  return point.offset > other.offset ||
         (point.offset == other.offset && point.segment > other.segment);
}

}  // namespace

LogWriter::LogWriter(LogState& log, Backlog& backlog)
    : log_(log),
      backlog_(backlog),
      open_(log.segments.size() - 1),
      submitted_(log.end),
      complete_(log.recovery_point.complete) {}

void LogWriter::append(MutableBytes batch, LeaderEpoch epoch, Timestamp now) {
  MR_ASSERT(!log_.failure);
  stamp_batch(batch, log_.end.offset, epoch);
  const BatchHeader header(batch);
  if (!log_.active().accepts(header, log_.spec.options, now)) {
    const Offset base = log_.end.offset;
    log_.segments.push_back({base, std::make_unique<Segment>(log_.context, log_.spec.directory,
                                                             base, SegmentSummary{})});
  }
  Segment& segment = log_.active();
  segment.append(batch, log_.spec.options, now);
  log_.producers.add(header, now);
  log_.end = {.offset = header.last_offset() + 1,
              .segment = segment.base(),
              .position = segment.file().size(),
              .latest_time = segment.index().latest_time()};

  complete_ = false;
  log_.context.shard.metrics.appended_bytes.add(batch.size());
  backlog_.unflushed_bytes += batch.size();
  if (!ListHook<Backlog::Unflushed>::linked()) {
    backlog_.unflushed.push_back(*this);
  }
  route();
}

// Called after every change of state: hands what there is to do to the journal or to run().
void LogWriter::route() {
  const bool for_journal = !log_.failure && !rolling() && !committing_ && unsubmitted_bytes() > 0 &&
                           unsubmitted_bytes() < backlog_.bypass_bytes;
  backlog_.unsubmitted_bytes -= entry_bytes_;
  entry_bytes_ = for_journal ? kEntryHeaderBytes + unsubmitted_bytes() : 0;
  backlog_.unsubmitted_bytes += entry_bytes_;
  if (for_journal) {
    if (!ListHook<Backlog::Unsubmitted>::linked()) {
      backlog_.unsubmitted.push_back(*this);
    }
    backlog_.commit_wanted.notify();
  } else {
    ListHook<Backlog::Unsubmitted>::unlink();
  }
  if (!running_ && next_step() != Step::kNone) {
    running_ = true;
    log_.users.spawn(run());
  }
}

LogWriter::Step LogWriter::next_step() const {
  if (log_.failure) {
    return Step::kNone;
  }
  if (rolling()) {
    return Step::kRoll;
  }
  if (flush_wanted_) {
    return Step::kFlush;
  }
  if (unsubmitted_bytes() > 0 && unsubmitted_bytes() >= backlog_.bypass_bytes) {
    return Step::kCommit;
  }
  const bool behind = submitted_.position >= open_segment().file().written() + kWriteBehindBytes;
  return behind && !backlog_.writing_behind ? Step::kWriteBehind : Step::kNone;
}

Task<> LogWriter::run() {
  co_await log_.context.shard.scheduler.defer();  // The rest of this turn's appends join the write.
  for (Step step = next_step(); step != Step::kNone; step = next_step()) {
    const auto outcome = co_await take(step);
    if (!outcome && !log_.failure) {
      backlog_.fail(outcome.error());
    }
    backlog_.memory_freed.notify();
    route();
  }
  running_ = false;
}

Task<Result<void>> LogWriter::take(Step step) {
  switch (step) {
    case Step::kRoll:
      return roll();
    case Step::kFlush:
      return flush_to_end();
    case Step::kCommit:
      return commit_directly();
    default:
      return write_behind();
  }
}

// Only submitted bytes: written ones may be evicted before the journal has copied them.
Task<Result<void>> LogWriter::write_behind() {
  backlog_.writing_behind = true;
  const auto outcome = co_await open_segment().file().write(
      block_floor(submitted_.position), Sync::kNo, log_.spec.options.segment_bytes);
  backlog_.writing_behind = false;
  co_return outcome;
}

// Recovery relies on this order: a segment whose successor exists is complete.
Task<Result<void>> LogWriter::roll() {
  Segment& full = open_segment();
  Segment& next = *log_.segments[open_ + 1].segment;
  MR_CO_TRY(co_await full.complete());
  full.file().seal();
  commit({.offset = next.base(),
          .segment = full.base(),
          .position = full.file().size(),
          .latest_time = full.index().latest_time()});

  MR_CO_TRY(co_await next.file().create());
  MR_CO_TRY(co_await log_.context.shard.disk.sync_directory(log_.spec.directory));
  ++open_;
  submitted_ = {.offset = next.base(), .segment = next.base()};
  log_.changed.notify();
  co_return Result<void>{};
}

Task<Result<void>> LogWriter::commit_directly() {
  const LogPoint point = log_.end;
  log_.context.shard.metrics.direct_bytes.add(unsubmitted_bytes());
  submitted_ = point;
  committing_ = true;
  const LogOptions& options = log_.spec.options;
  MR_CO_TRY(co_await open_segment().file().write(point.position, options.durability,
                                                 options.segment_bytes));
  committing_ = false;
  commit(point);
  co_return Result<void>{};
}

// The journal goes on committing meanwhile, so a checkpoint delays no small append.
Task<Result<void>> LogWriter::flush_to_end() {
  flush_wanted_ = false;
  Segment& segment = open_segment();
  const LogPoint point = log_.end;
  const bool with_index = segment.index_lags();
  RecoveryPoint recovery_point = log_.point_at_end(
      with_index ? segment.index().summary_with_pending() : segment.index().summary());

  MR_CO_TRY(
      co_await segment.file().write(point.position, Sync::kYes, log_.spec.options.segment_bytes));
  commit(point);
  route();
  if (with_index) {
    MR_CO_TRY(co_await segment.index().store(recovery_point.summary.index.stored));
  }
  log_.recovery_point = std::move(recovery_point);
  log_.changed.notify();
  co_return Result<void>{};
}

LogPoint LogWriter::submit(std::byte* entry) {
  const uint64_t size = unsubmitted_bytes();
  encode_entry({.replica = log_.spec.id,
                .segment = submitted_.segment,
                .position = static_cast<uint32_t>(submitted_.position),
                .size = static_cast<uint32_t>(size)},
               entry);
  open_segment().file().tail().copy(submitted_.position, {entry + kEntryHeaderBytes, size});
  log_.context.shard.metrics.journal_bytes.add(size);
  submitted_ = log_.end;
  route();
  return submitted_;
}

// Each route covers all that came before it, so whichever finishes first may commit.
void LogWriter::commit(const LogPoint& point) {
  if (is_after(point, submitted_)) {
    submitted_ = point;
  }
  if (!log_.failure && is_after(point, log_.committed)) {
    log_.committed = point;
    log_.notify();
  }
}

Task<> LogWriter::flush() {
  const Gate::Hold hold(log_.users);
  const Offset target = log_.end.offset;
  ListHook<Backlog::Unflushed>::unlink();
  flush_wanted_ = true;
  route();
  // Sealing syncs too, and a log that rolls without pause never gets to its flush.
  while (!log_.failure && std::max(log_.recovery_point.offset, open_segment().base()) < target) {
    co_await log_.changed.wait();
  }
}

Task<Result<void>> LogWriter::finish() {
  co_await log_.users.drain();
  if (log_.failure || complete_) {
    co_return Result<void>{};
  }
  MR_CO_TRY(co_await log_.active().complete());
  log_.recovery_point = log_.point_at_end(log_.active().index().summary());
  log_.recovery_point.complete = true;
  co_return Result<void>{};
}

void LogWriter::halt(const Error& reason) {
  if (!log_.failure) {
    log_.failure = reason;
  }
  ListHook<Backlog::Unflushed>::unlink();
  route();
  log_.notify();
}

}  // namespace millrace
