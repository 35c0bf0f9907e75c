#include "storage/log/log_writer.h"

#include <algorithm>

namespace millrace {
namespace {

// Journalled bytes follow to their segment in pieces. A journal write that comes behind one waits
// for all of it, so they are small and far apart, unless a log is outrunning that pace.
constexpr uint64_t kPacedPieceBytes = 64 * kKiB;
constexpr std::chrono::milliseconds kPiecePause{2};
constexpr uint64_t kHurriedPieceBytes = 256 * kKiB;

bool is_after(const LogPoint& point, const LogPoint& other) {
  return point.offset > other.offset ||
         (point.offset == other.offset && point.segment > other.segment);
}

}  // namespace

LogWriter::LogWriter(LogState& log, Backlog& backlog)
    : log_(log), backlog_(backlog), submitted_(log.end), complete_(log.point.synced.complete) {}

void LogWriter::append(Bytes batch, Timestamp now) {
  const BatchHeader header(batch);
  MR_ASSERT(!log_.failure && !log_.truncating && header.base_offset() == log_.end.offset);
  if (!log_.active().accepts(header, log_.spec.options, now)) {
    start_segment();
  }
  Segment& segment = log_.active();
  segment.append(batch, log_.spec.options, now);
  log_.producers.add(header, now, log_.context.options.producers_max);
  log_.epochs.note(header.leader_epoch(), header.base_offset());
  log_.end = {.offset = header.last_offset() + 1,
              .segment = segment.base(),
              .position = segment.file().size(),
              .latest_time = segment.index().latest().timestamp};

  complete_ = false;
  log_.context.shard.metrics.appended_bytes.add(batch.size());
  log_.context.shard.metrics.batch_bytes.record(batch.size());
  log_.context.space.take(batch.size());
  backlog_.unflushed_bytes += batch.size();
  if (!ListHook<Backlog::Unflushed>::linked()) {
    backlog_.unflushed.push_back(*this);
  }
  route();
}

void LogWriter::roll_now() {
  skip_to(log_.end.offset);
}

void LogWriter::skip_to(Offset offset) {
  MR_ASSERT(!log_.failure && offset >= log_.end.offset && offset > log_.end.segment);
  log_.end.offset = offset;
  start_segment();
  complete_ = false;
  route();
}

void LogWriter::rewind() {
  MR_ASSERT(idle() && !rolling());
  ListHook<Backlog::Unmarked>::unlink();
  submitted_ = log_.end;
  flush_target_ = log_.end.offset;
  complete_ = false;
}

void LogWriter::start_segment() {
  log_.start_segment(log_.end.offset);
  boundaries_.push_back(log_.synced_at_end(IndexSummary{}));
}

bool LogWriter::bypasses_journal() const {
  return unsubmitted_bytes() >= backlog_.bypass_bytes ||
         (committed_unsynced_ && log_.spec.options.durability == Sync::kYes);
}

// Called after every change of state: hands what there is to do to the journal or to run().
void LogWriter::route() {
  const bool for_journal =
      !log_.failure && !rolling() && !committing_ && unsubmitted_bytes() > 0 && !bypasses_journal();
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
  if (log_.point.synced.offset < flush_target_) {
    return Step::kFlush;
  }
  if (unsubmitted_bytes() > 0 && bypasses_journal()) {
    return Step::kCommit;
  }
  return should_write_behind() ? Step::kWriteBehind : Step::kNone;
}

bool LogWriter::should_write_behind() const {
  const uint64_t written = open_segment().file().written();
  if (backlog_.writing_behind || submitted_.position < written + kPacedPieceBytes) {
    return false;
  }
  return submitted_.position >= written + kHurriedPieceBytes ||
         log_.context.shard.scheduler.now() >= backlog_.next_piece_at;
}

Task<> LogWriter::run() {
  co_await log_.context.shard.scheduler.defer();  // The rest of this turn's appends join the write.
  for (Step step = next_step(); step != Step::kNone; step = next_step()) {
    const auto outcome = co_await take(step);
    if (outcome.failed_with(ErrorCode::kNoSpace)) {
      co_await wait_for_room(outcome.error());
    } else if (!outcome && !log_.failure) {
      backlog_.fail(outcome.error());
    }
    backlog_.memory_freed.notify();
    route();
  }
  running_ = false;
  if (log_.truncating) {
    log_.changed.notify();
  }
}

// The bytes are safe in the tail meanwhile, and those that were acknowledged are in the journal.
Task<> LogWriter::wait_for_room(Error cause) {
  log_.context.space.ran_out();
  const Instant retry = log_.context.shard.scheduler.now() + Space::kRetry;
  while (!log_.failure && backlog_.waits_for_room && log_.context.shard.scheduler.now() < retry) {
    co_await log_.changed.wait_until(retry);
  }
  if (!backlog_.waits_for_room && !log_.failure) {
    backlog_.fail(cause);
  }
}

// Each step can be taken again after kNoSpace.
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
  backlog_.next_piece_at = log_.context.shard.scheduler.now() + kPiecePause;
  co_return outcome;
}

// Recovery relies on this order: a segment whose successor exists is complete.
Task<Result<void>> LogWriter::roll() {
  Segment& full = open_segment();
  Segment& next = log_.segments.from_last(boundaries_.size() - 1);
  MR_CO_TRY(co_await full.complete());
  full.file().seal();
  committed_unsynced_ = false;
  commit({.offset = next.base(),
          .segment = full.base(),
          .position = full.file().size(),
          .latest_time = full.index().latest().timestamp});

  MR_CO_TRY(co_await next.file().create());
  MR_CO_TRY(co_await log_.context.shard.disk.sync_directory(log_.spec.directory));
  log_.point.synced = std::move(boundaries_.front());
  boundaries_.erase(boundaries_.begin());
  log_.context.shard.metrics.rolled_segments.add(1);
  commit({.offset = next.base(), .segment = next.base()});
  co_return Result<void>{};
}

Task<Result<void>> LogWriter::commit_directly() {
  const LogPoint point = log_.end;
  const Sync durability = log_.spec.options.durability;
  const uint64_t final_size = log_.spec.options.segment_bytes;
  SegmentFile& file = open_segment().file();
  if (!file.has_room_up_to(point.position)) {
    co_return co_await file.reserve(point.position, final_size);
  }
  log_.context.shard.metrics.direct_bytes.add(unsubmitted_bytes());
  submitted_ = point;
  committing_ = true;
  const auto written = co_await file.write(point.position, durability, final_size);
  MR_CO_TRY(as_final(written));
  committing_ = false;
  committed_unsynced_ = durability == Sync::kNo;
  if (durability == Sync::kYes && !log_.failure) {
    mark_ = {.segment = point.segment, .position = point.position};
    backlog_.unmarked.push_back(*this);
    backlog_.commit_wanted.notify();
  }
  commit(point);
  co_return Result<void>{};
}

// The journal goes on committing meanwhile, so a checkpoint delays no small append.
Task<Result<void>> LogWriter::flush_to_end() {
  Segment& segment = open_segment();
  const LogPoint point = log_.end;
  const bool with_index = segment.index_lags();
  SyncedEnd synced = log_.synced_at_end(with_index ? segment.index().summary_with_pending()
                                                   : segment.index().summary());

  MR_CO_TRY(
      co_await segment.file().write(point.position, Sync::kYes, log_.spec.options.segment_bytes));
  committed_unsynced_ = false;
  commit(point);
  route();
  if (with_index) {
    MR_CO_TRY(co_await segment.index().store(synced.summary.index.stored));
  }
  log_.point.synced = std::move(synced);
  log_.changed.notify();
  co_return Result<void>{};
}

LogPoint LogWriter::submit(std::byte* entry) {
  const uint64_t size = unsubmitted_bytes();
  encode_entry({.replica = log_.spec.id,
                .segment = submitted_.segment,
                .position = static_cast<uint32_t>(submitted_.position),
                .size = static_cast<uint32_t>(size),
                .incarnation = log_.point.history.incarnation},
               entry);
  open_segment().file().tail().copy(submitted_.position, {entry + kEntryHeaderBytes, size});
  log_.context.shard.metrics.journal_bytes.add(size);
  submitted_ = log_.end;
  route();
  return submitted_;
}

void LogWriter::submit_mark(std::byte* entry) {
  encode_entry({.replica = log_.spec.id,
                .segment = mark_.segment,
                .position = static_cast<uint32_t>(mark_.position),
                .incarnation = log_.point.history.incarnation},
               entry);
  ListHook<Backlog::Unmarked>::unlink();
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
  flush_target_ = target;
  route();
  while (!log_.failure && log_.point.synced.offset < std::min(target, flush_target_)) {
    co_await log_.changed.wait();
  }
}

Task<Result<void>> LogWriter::finish() {
  co_await log_.users.drain();
  if (log_.failure || complete_) {
    co_return Result<void>{};
  }
  MR_CO_TRY(co_await log_.active().complete());
  log_.point.synced = log_.synced_at_end(log_.active().index().summary());
  log_.point.synced.complete = true;
  co_return Result<void>{};
}

void LogWriter::halt(const Error& reason) {
  if (!log_.failure) {
    log_.failure = reason;
  }
  ListHook<Backlog::Unmarked>::unlink();
  ListHook<Backlog::Unflushed>::unlink();
  route();
  log_.notify();
}

}  // namespace millrace
