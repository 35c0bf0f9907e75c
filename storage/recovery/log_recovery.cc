#include "storage/recovery/log_recovery.h"

#include <algorithm>

#include "storage/recovery/kept_bytes.h"
#include "storage/recovery/recovery_table.h"
#include "storage/recovery/segment_recovery.h"
#include "storage/segment/segment_files.h"

namespace millrace {
namespace {

bool has_indexes(const PartitionContents& found, const std::string& directory, Offset base) {
  return found.other_files.contains(segment_path(directory, base, kOffsetIndexSuffix)) &&
         found.other_files.contains(segment_path(directory, base, kTimeIndexSuffix));
}

/// Surveys the directory, once whatever was interrupted there has been finished or undone.
Task<Result<PartitionContents>> survey_settled(Disk& disk, const LogSpec& spec) {
  auto found = co_await survey_partition(disk, spec.directory);
  if (!found || found->topic != spec.id.topic) {
    co_return found;
  }
  MR_CO_TRY(co_await apply_redo_files(disk, spec.directory, *found));
  if (std::ranges::none_of(found->other_files, is_draft_or_swap)) {
    co_return found;
  }
  MR_CO_TRY(co_await settle_drafts(disk, spec.directory));
  co_return co_await survey_partition(disk, spec.directory);
}

Task<Result<void>> create_log(LogState& log) {
  MR_CO_TRY(
      co_await create_partition(log.context.shard.disk, log.spec.directory, log.spec.id.topic));
  log.start_segment(Offset{0});
  log.point = {.synced = log.synced_at_end(IndexSummary{})};
  co_return Result<void>{};
}

/// Scans from the recovery point to the end. kCorrupt for damage.
Task<Result<void>> recover_segments(LogState& log, const PartitionContents& found) {
  const SyncedEnd& synced = log.point.synced;
  const LogHistory& history = log.point.history;
  const std::vector<Offset>& bases = found.segments;
  const auto after_start = std::ranges::upper_bound(bases, history.start);
  const Offset holding_start = after_start == bases.begin() ? bases.front() : after_start[-1];
  const Offset first_scanned = synced.known() ? synced.segment : holding_start;

  log.producers = ProducerTable(synced.producers);
  log.epochs = synced.epochs;
  const BatchOrder order = log.point.order(log.spec.sole_epoch);
  for (auto base = std::ranges::lower_bound(bases, std::min(holding_start, first_scanned));
       base != bases.end(); ++base) {
    std::shared_ptr<Segment> segment;
    if (*base >= first_scanned) {
      const SegmentTask task{
          .base = *base,
          .next = base + 1 == bases.end() ? std::nullopt : std::optional(base[1]),
          .order = order,
          .has_indexes = has_indexes(found, log.spec.directory, *base)};
      auto recovered = co_await recover_segment(log, task);
      MR_CO_TRY(recovered);
      segment = task.next ? nullptr : std::move(*recovered);
    }
    log.segments.push_back(*base, std::move(segment));
  }
  log.end.latest_time = log.active().index().latest().timestamp;
  co_return Result<void>{};
}

/// Makes all that the scan has found the new recovery point.
Task<Result<void>> advance_point(LogState& log) {
  RecoveryPoint& point = log.point;
  if (!point.synced.known()) {
    point.history.start = std::max(point.history.start, log.segments.first());
  }
  if (log.end.offset < point.history.start) {  // Records were deleted before they were synced.
    const Offset start = point.history.start;
    MR_CO_TRY(co_await log.active().complete());
    log.active().file().seal();
    log.start_segment(start);
    MR_CO_TRY(co_await log.active().file().create());
  }
  if (log.end.segment > point.synced.segment && log.end.segment <= point.history.start) {
    point.history.gaps_end = std::max(point.history.gaps_end, log.end.segment);
  }

  SegmentIndex& index = log.active().index();
  if (log.end.segment != point.synced.segment ||
      (point.history.incarnation > 0 && !point.synced.complete)) {
    // A killed process may have made the segment, or removed its successor, without syncing that.
    MR_CO_TRY(co_await log.context.shard.disk.sync_directory(log.spec.directory));
  }
  if (!point.synced.complete) {
    if (log.active().index_lags()) {
      const IndexSummary rebuilt = index.summary_with_pending();
      MR_CO_TRY(co_await index.store(rebuilt.stored));
    }
    point.synced = log.synced_at_end(index.summary());
  }
  point.mark = {};
  co_return Result<void>{};
}

/// Looks at those segments below the recovery point that are known to need it. kCorrupt for damage.
Task<Result<void>> mend_older_segments(LogState& log, const PartitionContents& found) {
  ShardContext& shard = log.context.shard;
  Offset& damaged = log.point.history.damaged_segment;
  if (damaged >= log.segments.first()) {
    const SegmentClaims claims = log.claims_of(log.segments.holding(damaged));
    const auto verdict = co_await check_segment(shard, log.context.options.direct, claims);
    if (!verdict || !verdict->damage.empty()) {
      co_return Error{ErrorCode::kCorrupt, verdict ? verdict->damage : verdict.error().message};
    }
  }
  damaged = kNoOffset;

  for (Offset base = log.segments.first(); base < found.segments.back();
       base = log.segments.after(base)) {
    if (!has_indexes(found, log.spec.directory, base)) {
      const SegmentClaims claims = log.claims_of(base);
      MR_CO_TRY(
          co_await rebuild_indexes(log.context, claims, log.spec.options.index_interval_bytes));
      shard.logger.info("{}: rebuilt the missing indexes of segment {}", log.spec.directory,
                        base.value);
    }
  }
  co_return Result<void>{};
}

Task<Result<void>> recover_existing(LogState& log, const PartitionContents& found) {
  Disk& disk = log.context.shard.disk;
  const bool finish_deletion = log.point.synced.known();
  MR_CO_TRY(co_await recover_segments(log, found));
  MR_CO_TRY(co_await advance_point(log));
  MR_CO_TRY(co_await mend_older_segments(log, found));
  const Offset first = log.segments.first();
  if (finish_deletion && found.segments.front() < first) {
    const Offset from{0};
    MR_CO_TRY(co_await remove_segments(disk, log.spec.directory, from, first));
  }
  co_return Result<void>{};
}

/// kCorrupt for damage.
Task<Result<void>> carry_out(LogState& log, const PartitionContents& found) {
  ShardContext& shard = log.context.shard;
  const DirectoryVerdict verdict = judge_directory(found, log.spec.id.topic, log.point);
  if (verdict == DirectoryVerdict::kUnidentified) {
    co_return make_error(ErrorCode::kCorrupt, "its partition.metadata does not name topic {}",
                         log.spec.id.topic.text());
  }
  if (verdict == DirectoryVerdict::kSegmentsMissing) {
    co_return make_error(
        ErrorCode::kCorrupt,
        "its first or last segments are missing; it started at offset {} and had reached {}",
        log.point.history.start.value, log.point.synced.offset.value);
  }
  if (verdict == DirectoryVerdict::kRecover) {
    co_return co_await recover_existing(log, found);
  }
  if (verdict == DirectoryVerdict::kSetAsideAndCreate) {
    const Uuid unique = Uuid::generate(shard.random);
    const auto aside = co_await set_partition_aside(shard.disk, log.spec.directory, unique);
    MR_CO_TRY(aside);
    shard.logger.warn("{} held another topic's records, which are now in {}", log.spec.directory,
                      *aside);
  }
  co_return co_await create_log(log);
}

}  // namespace

Task<Result<void>> recover_log(LogState& log) {
  log.point.history.start = std::max(log.point.history.start, log.spec.start_min);
  const auto found = co_await survey_settled(log.context.shard.disk, log.spec);
  MR_CO_TRY(found);
  const auto outcome = co_await carry_out(log, *found);
  if (outcome.failed_with(ErrorCode::kCorrupt)) {
    log.segments.clear();
    log.point.synced.complete = false;  // Its files may be replaced before the next start.
    log.stop_for_damage(outcome.error().message);
    log.failure = log.damage;
    co_return Result<void>{};
  }
  log.start = log.point.history.start;
  log.committed = log.end;
  Offset& replicated_end = log.point.history.replicated_end;
  replicated_end = std::max(log.start, std::min(replicated_end, log.end.offset));
  co_return outcome;
}

}  // namespace millrace
