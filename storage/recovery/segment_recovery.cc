#include "storage/recovery/segment_recovery.h"

#include <algorithm>

#include "storage/recovery/kept_bytes.h"
#include "storage/recovery/recovery_table.h"

namespace millrace {
namespace {

Task<Result<void>> cut_tail(LogState& log, ForwardReader& reader, const BatchScanner& scanner) {
  ShardContext& shard = log.context.shard;
  const ScanPoint end = scanner.end();
  const auto data_end = co_await reader.file().data_end(end.position);
  MR_CO_TRY(data_end);
  const auto unused = co_await is_all_zeros(reader, end.position, *data_end);
  MR_CO_TRY(unused);
  if (!*unused) {
    const auto kept = co_await keep_cut_bytes(shard, reader, log.spec.directory, log.end.segment,
                                              end.position, *data_end);
    MR_CO_TRY(kept);
    shard.logger.warn(
        "{}: cut what looks like an unfinished write at byte {}, offset {} ({}); its bytes are in "
        "{}",
        segment_path(log.spec.directory, log.end.segment, kLogSuffix), end.position,
        end.offset.value, scanner.fault(), *kept);
  }
  co_return co_await reader.file().truncate(end.position);
}

Task<Result<void>> scan_batches(LogState& log, Segment& segment, BatchScanner& scanner) {
  const Timestamp now = log.context.shard.clock.wall_time();
  while (true) {
    const auto found = co_await scanner.next();
    MR_CO_TRY(found);
    if (!*found) {
      co_return Result<void>{};
    }
    segment.note(scanner.batch(), scanner.position(), log.spec.options, now);
    if (scanner.batch().base_offset() >= log.point.synced.offset) {
      log.producers.add(scanner.batch(), now, log.context.options.producers_max);
      log.epochs.note(scanner.batch().leader_epoch(), scanner.batch().base_offset());
    }
  }
}

Error damage_for(TailVerdict verdict, const std::string& path, const SegmentScan& scan,
                 std::string_view fault) {
  if (scan.file_size < scan.durable_size) {
    return make_error(ErrorCode::kCorrupt, "{} has {} bytes, but {} were synced", path,
                      scan.file_size, scan.durable_size);
  }
  if (verdict == TailVerdict::kShortOfDurable || !fault.empty()) {
    return {ErrorCode::kCorrupt, describe_damage(path, scan.intact_end, fault)};
  }
  return make_error(ErrorCode::kCorrupt, "{} ends at offset {}, but the next segment starts at {}",
                    path, scan.intact_end.offset.value, scan.next_segment->value);
}

}  // namespace

Task<Result<std::shared_ptr<Segment>>> recover_segment(LogState& log, SegmentTask task) {
  SyncedEnd& synced = log.point.synced;
  const bool holds_point = task.base == synced.segment;
  const FilePlace mark = log.point.mark;
  const uint64_t durable_size = std::max(holds_point ? synced.summary.size : 0,
                                         task.base == mark.segment ? mark.position : 0);

  // An index that has been removed is made again by going over the whole segment.
  const bool lost_index =
      !task.has_indexes &&
      synced.summary.index.stored.offset_entries + synced.summary.index.stored.time_entries > 0;
  const bool resumes = holds_point && !lost_index;
  const SegmentSummary summary = resumes ? synced.summary : SegmentSummary{};
  const ScanPoint from{.position = summary.size,
                       .offset = resumes ? synced.offset : task.base,
                       .epoch = holds_point && lost_index ? kNoEpoch : log.epochs.last()};
  const auto segment =
      std::make_shared<Segment>(log.context, log.spec.directory, task.base, summary);

  const std::string& path = segment->file().path();
  const OpenOptions options{.mode = OpenMode::kWrite, .direct = log.context.options.direct};
  auto reader = co_await ForwardReader::open(log.context.shard, path, options);
  MR_CO_TRY(reader);
  BatchScanner scanner(*reader, from, task.order);
  if (reader->size() > from.position) {
    // After a failed sync the page cache can hold bytes that the device never got.
    MR_CO_TRY(co_await reader->file().drop_cache());
    MR_CO_TRY(co_await scan_batches(log, *segment, scanner));
  }

  const SegmentScan scan{scanner.end(), reader->size(), durable_size,
                         task.next,     task.order,     log.point.history.start};
  const TailVerdict verdict = judge_tail(scan);
  if (verdict != TailVerdict::kWhole && verdict != TailVerdict::kCut) {
    co_return damage_for(verdict, path, scan, scanner.fault());
  }
  log.end = {
      .offset = scan.intact_end.offset, .segment = task.base, .position = scan.intact_end.position};
  if (!synced.known()) {
    const Offset end = task.next.value_or(log.end.offset);
    const SegmentGaps gaps{scanner.gaps().checksum, end - log.end.offset};
    log.point.history.gaps.settle(task.base, task.base + 1, gaps);
    if (gaps != SegmentGaps{}) {
      log.point.history.gaps_end = end;
    }
  }
  segment->file().recovered(log.end.position);
  synced.complete = synced.complete && resumes && task.has_indexes && !task.next &&
                    reader->size() == summary.size;
  if (verdict == TailVerdict::kCut) {
    MR_CO_TRY(co_await cut_tail(log, *reader, scanner));
  }
  if (!task.next && !synced.complete) {  // A killed process may have written it without syncing.
    MR_CO_TRY(co_await reader->file().sync());
  }
  co_return segment;
}

}  // namespace millrace
