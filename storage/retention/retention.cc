#include "storage/retention/retention.h"

#include <algorithm>

#include "storage/retention/retention_rule.h"
#include "storage/segment/doomed_file.h"
#include "storage/segment/segment_files.h"

namespace millrace {
namespace {

constexpr Duration kUnfinishedPause = std::chrono::seconds(1);

/// Bounds how long a log's deletion waits for a round, and a round's deletions for its end.
constexpr size_t kDeletionsPerSave = 256;
constexpr size_t kLogsExaminedPerTurn = 128;

/// Where the run of expired segments at the head of the log ends.
Task<Result<Offset>> expired_end(LogState& log, Backlog& backlog) {
  const RetentionLimits limits =
      log.spec.options.deletes ? log.spec.options.retention : RetentionLimits{};
  const Timestamp now = log.context.shard.clock.wall_time();
  OldestSegment oldest{.log_start = log.point.history.start};
  if (limits.bytes >= 0) {
    const auto bytes = co_await log.segments.bytes();
    MR_CO_TRY(bytes);
    oldest.log_bytes = *bytes;
  }

  Offset base = log.segments.first();
  for (; !oldest.is_active && !log.is_stopped(); base = oldest.end) {
    // All is taken before any suspension, so that it speaks of the same records.
    oldest.is_active = base == log.end.segment;
    oldest.end = oldest.is_active ? log.end.offset : log.segments.after(base);
    oldest.high_watermark = log.high_watermark();
    const auto segment = co_await log.segments.open(base);
    MR_CO_TRY(segment);
    oldest.bytes = (*segment)->file().size();
    oldest.log_bytes = std::max(oldest.log_bytes, oldest.bytes);  // The active one grows meanwhile.
    oldest.latest_time = now;
    if (limits.age_ms >= 0 && base <= log.point.synced.segment && oldest.bytes > 0) {
      const auto latest = co_await (*segment)->age_counts_from(now);
      if (!latest) {
        backlog.suspect(log.spec.id, base);
        break;
      }
      oldest.latest_time = *latest;
    } else if (oldest.bytes == 0) {
      oldest.latest_time = Timestamp{0};  // Compaction has left nothing of it.
    }
    if (!is_expired(oldest, limits, now)) {
      break;
    }
    oldest.log_bytes -= oldest.bytes;
  }
  co_return base;
}

/// Freeing in steps spares the drive, but must stay well ahead of what the shard appends meanwhile,
/// or each round would find more to delete than the last.
class FreeingRace {
 public:
  explicit FreeingRace(const Metrics& metrics)
      : appended_(metrics.appended_bytes), appended_before_(appended_.value()) {}

  void begin_file(uint64_t bytes) { begun_bytes_ += bytes; }

  [[nodiscard]] bool is_being_lost() const {
    return kLead * (appended_.value() - appended_before_) > begun_bytes_ + kGraceBytes;
  }

 private:
  static constexpr uint64_t kLead = 2;
  static constexpr uint64_t kGraceBytes = 256 * kMiB;

  const Counter& appended_;
  uint64_t appended_before_;
  uint64_t begun_bytes_ = 0;
};

Task<Result<void>> delete_before(LogState& log, Offset first_kept, FreeingRace& race) {
  ShardContext& shard = log.context.shard;
  const std::string& directory = log.spec.directory;
  log.start = std::max(log.start, first_kept);
  log.notify();
  const std::vector<Offset> bases = log.segments.drop_before(first_kept);
  log.epochs.drop_before(first_kept);
  log.point.history.gaps.drop_before(first_kept);
  const std::function<bool()> hurried = [&] { return log.is_hurried() || race.is_being_lost(); };
  for (const Offset base : bases) {
    const std::string path = segment_path(directory, base, kLogSuffix);
    std::optional<DoomedFile> file = co_await DoomedFile::hold(shard, path);
    if (file) {
      MR_CO_TRY(co_await shard.disk.remove_file(path));
      MR_CO_TRY(co_await shard.disk.sync_directory(directory));
      race.begin_file(file->size());
      co_await file->shred(hurried);
    }
  }
  const Offset from{0};
  MR_CO_TRY(co_await remove_segments(shard.disk, directory, from, first_kept));
  shard.metrics.deleted_segments.add(bases.size());
  shard.logger.debug("{}: deleted {} segments; it now starts at offset {}", directory, bases.size(),
                     log.start.value);
  co_return co_await shard.disk.sync_directory(directory);
}

}  // namespace

Task<> Retention::run() {
  const Duration interval = context_.options.retention_interval;
  while (true) {
    const Duration pause = unfinished_ ? std::min(interval, kUnfinishedPause) : interval;
    const bool due = co_await rounds_.next(pause);
    if (!due) {
      co_return;
    }
    unfinished_ = false;
    const auto outcome = co_await take_round();
    if (outcome.failed_with(ErrorCode::kNoSpace)) {
      unfinished_ = true;
    } else if (!outcome) {
      backlog_.fail(outcome.error());
    }
  }
}

Task<Result<void>> Retention::take_round() {
  std::deque<Deletion> deletions;
  size_t examined = 0;
  ReplicaId id;
  for (Log* log = logs_.after(id); log != nullptr && !rounds_.stopping(); log = logs_.after(id)) {
    LogState& state = log->state();
    id = state.spec.id;
    unfinished_ = unfinished_ || state.in_upkeep;
    if (!state.is_stopped() && !state.in_upkeep) {
      Deletion& deletion = deletions.emplace_back(state);
      const auto first_kept = co_await first_to_keep(*log);
      if (first_kept && *first_kept > state.segments.first() && !state.is_stopped()) {
        deletion.first_kept = *first_kept;
        state.point.history.start = std::max(state.point.history.start, *first_kept);
      } else {
        if (!first_kept) {
          context_.shard.logger.error("{}; retention skips that partition",
                                      first_kept.error().message);
        }
        deletions.pop_back();
      }
    }
    if (deletions.size() == kDeletionsPerSave) {
      MR_CO_TRY(co_await carry_out(deletions));
    }
    if (++examined % kLogsExaminedPerTurn == 0) {
      co_await context_.shard.scheduler.yield();
    }
  }
  co_return co_await carry_out(deletions);
}

Task<Result<Offset>> Retention::first_to_keep(Log& log) {
  LogState& state = log.state();
  const auto end = co_await expired_end(state, backlog_);
  MR_CO_TRY(end);
  if (*end == state.end.offset && state.end.position > 0 && !state.is_stopped()) {
    log.writer().roll_now();
  }
  while (state.point.synced.segment < *end && log.writer().rolling() && !log.failure() &&
         !state.closing) {
    co_await log.changed();
  }
  // Recovery starts from the synced end, so its segment stays.
  unfinished_ = unfinished_ || state.point.synced.segment < *end;
  co_return state.segments.holding(std::min(*end, state.point.synced.segment));
}

Task<Result<void>> Retention::carry_out(std::deque<Deletion>& deletions) {
  if (!deletions.empty()) {
    const Task<Result<void>> save = logs_.save_points();
    MR_CO_TRY(co_await save);
  }
  FreeingRace race(context_.shard.metrics);
  for (; !deletions.empty(); deletions.pop_front()) {
    LogState& log = deletions.front().claim.log();
    if (!log.failure) {
      MR_CO_TRY(co_await delete_before(log, deletions.front().first_kept, race));
    }
  }
  co_return Result<void>{};
}

}  // namespace millrace
