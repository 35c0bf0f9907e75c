#include "engine/inspect/log_repair.h"

#include <algorithm>
#include <array>

#include "storage/recovery/kept_bytes.h"
#include "storage/segment/segment_check.h"
#include "storage/segment/segment_files.h"
#include "storage/segment/segment_name.h"

namespace millrace {
namespace {

constexpr uint64_t kRepairCopyBytes = 256 * kKiB;
constexpr uint64_t kRepairIndexIntervalBytes = 4096;

/// A batch without records that spans [first, end), or nothing if that is empty.
std::string empty_batch(Offset first, Offset end, const EpochHistory& epochs) {
  if (first == end) {
    return {};
  }
  std::string batch(kBatchHeaderBytes, '\xff');  // No times and no producer: all those are -1.
  const MutableBytes bytes = std::as_writable_bytes(std::span(batch));
  std::byte* const data = bytes.data();
  store_big_endian(data + batch_field::kLength,
                   static_cast<uint32_t>(kBatchHeaderBytes - batch_field::kLeaderEpoch));
  store_big_endian(data + batch_field::kMagic, int8_t{kBatchMagic});
  store_big_endian(data + batch_field::kAttributes, uint16_t{0});
  store_big_endian(data + batch_field::kLastOffsetDelta, static_cast<int32_t>(end - first - 1));
  store_big_endian(data + batch_field::kRecordCount, int32_t{0});
  store_big_endian(data + batch_field::kCrc, batch_crc(bytes));
  stamp_batch(bytes, first, epochs.at(first));
  return batch;
}

/// Makes the file if it is missing, and grows it to `size` with zeros.
Task<Result<void>> ensure_file(Disk& disk, std::string path, uint64_t size) {
  const OpenOptions options{.mode = OpenMode::kCreate};
  const auto file = co_await disk.open(std::move(path), options);
  MR_CO_TRY(file);
  if (size > 0) {
    MR_CO_TRY(co_await (*file)->allocate(size - 1, 1));
  }
  co_return co_await (*file)->sync();
}

/// Writes a file from front to back.
struct DraftWriter {
  Task<Result<void>> add(Bytes bytes) {
    const std::array parts{bytes};
    const uint64_t position = std::exchange(size, size + bytes.size());
    co_return co_await file.write_at(position, parts, Sync::kNo);
  }

  Task<Result<void>> copy(ForwardReader& reader, uint64_t from, uint64_t to) {
    for (; from < to; from += kRepairCopyBytes) {
      const auto piece = co_await reader.view(from, std::min(kRepairCopyBytes, to - from));
      MR_CO_TRY(piece);
      MR_CO_TRY(co_await add(*piece));
    }
    co_return Result<void>{};
  }

  File& file;
  uint64_t size = 0;
};

RepairStep step_for(const SurveyedLog& log, Offset base, const Hole& hole, bool has_data) {
  const Offset first =
      std::max(hole.start.offset, std::min(log.point.history.start, hole.end_offset));
  std::string text = "drop no records";
  if (first < hole.end_offset) {
    text = fmt::format("give up offsets {} to {} of {}", first.value, hole.end_offset.value - 1,
                       log.name);
  }
  if (has_data) {
    const std::string suffix = fmt::format(".{}.<time>{}", hole.start.position, kCutSuffix);
    text += fmt::format(", and keep bytes {} to {} in {}", hole.start.position,
                        hole.end_position - 1, segment_path(log.directory, base, suffix));
  }
  return {segment_path(log.directory, base, kLogSuffix), std::move(text), first, hole.end_offset};
}

}  // namespace

LogRepair::LogRepair(const LogAudit& audit) : audit_(audit), log_(*audit.log) {
  for (const SegmentAudit& segment : audit.segments) {
    rolls_ = rolls_ || (segment.damaged && segment.report.base >= log_.point.synced.segment);
    if (segment.damaged || (rolls_ && &segment == &audit.segments.back())) {
      to_mend_.push_back(&segment);
    }
  }
}

std::vector<RepairStep> LogRepair::steps() const {
  std::vector<RepairStep> steps;
  if (audit_.bad_id) {
    steps.push_back(
        {.path = join_path(log_.directory, kIdFile),
         .text = fmt::format("write it anew for topic {}, and keep any old one as a .cut file",
                             log_.id->topic.text())});
  }
  for (const SegmentAudit* segment : to_mend_) {
    const Offset base = segment->report.base;
    for (const Hole& hole : segment->holes) {
      steps.push_back(step_for(log_, base, hole, true));
    }
    if (segment->shifted) {
      steps.push_back({.path = segment_path(log_.directory, base, kLogSuffix),
                       .text = "keep its records at the offsets that they have now"});
    }
    if (segment->tail_has_data || segment->tail.start.offset < segment->tail.end_offset) {
      steps.push_back(step_for(log_, base, segment->tail, segment->tail_has_data));
    }
    steps.push_back(
        {.path = segment_path(log_.directory, base, kLogSuffix), .text = "rebuild its indexes"});
  }
  if (rolls_) {
    steps.push_back({.path = log_.directory,
                     .text = fmt::format("go on in a new segment, from offset {}", end().value)});
  }
  return steps;
}

Task<Result<void>> LogRepair::prepare(Disk& disk) const {
  if (audit_.bad_id) {
    const std::string path = join_path(log_.directory, kIdFile);
    const std::string kept = path + std::string(kCutSuffix);
    const auto moved = co_await disk.rename(path, kept);
    if (!moved && moved.error().code != ErrorCode::kNotFound) {
      co_return moved;
    }
    const std::string text = id_file_text(log_.id->topic);
    MR_CO_TRY(co_await replace_file(disk, path, text));
  }
  MR_CO_TRY(co_await settle_drafts(disk, log_.directory));
  if (rolls_) {
    const std::string path = segment_path(log_.directory, end(), kLogSuffix);
    MR_CO_TRY(co_await ensure_file(disk, path, 0));
  }
  co_return co_await disk.sync_directory(log_.directory);
}

void LogRepair::adjust(RecoveryPoint& point, Timestamp now) const {
  if (rolls_) {
    const ScanPoint& intact_end = audit_.segments.back().tail.start;
    if (!log_.point.synced.known()) {
      point.history.start = std::max(log_.point.history.start, audit_.segments.front().report.base);
      point.history.gaps_end = intact_end.offset;
      for (const SegmentAudit& segment : audit_.segments) {
        point.history.gaps.settle(segment.report.base, segment.report.base + 1, segment.gaps);
      }
    }
    point.history.gaps_end = std::max(point.history.gaps_end, point.history.start);
    point.synced = {.offset = end(),
                    .segment = end(),
                    .epochs = audit_.epochs,
                    .producers = ProducerTable(audit_.producers).snapshot(now, INT64_MAX)};
    point.mark = {};
  }
  for (const SegmentAudit* segment : to_mend_) {
    point.history.gaps.allow(segment->report.base, segment->gaps);
    point.history.damaged_segment = segment->report.base;
  }
}

void LogRepair::conclude(RecoveryPoint& point) const {
  for (const SegmentAudit* segment : to_mend_) {
    const Offset base = segment->report.base;
    point.history.gaps.settle(base, std::max(base + 1, segment->tail.end_offset), segment->gaps);
  }
  point.history.damaged_segment = kNoOffset;
}

Task<Result<void>> LogRepair::mend(SegmentContext& context) const {
  // A ".redo" file names a position too, so all are used up before any byte moves.
  Disk& disk = context.shard.disk;
  for (const SegmentAudit* segment : to_mend_) {
    const std::string path = segment_path(log_.directory, segment->report.base, kLogSuffix);
    MR_CO_TRY(co_await ensure_file(disk, path, segment->size));
  }
  MR_CO_TRY(co_await disk.sync_directory(log_.directory));
  const auto found = co_await survey_partition(disk, log_.directory);
  MR_CO_TRY(found);
  MR_CO_TRY(co_await apply_redo_files(disk, log_.directory, *found));

  for (const SegmentAudit* segment : to_mend_) {
    MR_CO_TRY(co_await mend_segment(context, *segment));
  }
  co_return Result<void>{};
}

Task<Result<void>> LogRepair::mend_segment(SegmentContext& context,
                                           const SegmentAudit& segment) const {
  Disk& disk = context.shard.disk;
  const Offset base = segment.report.base;
  const std::array suffixes{kOffsetIndexSuffix, kTimeIndexSuffix};
  for (const std::string_view suffix : suffixes) {
    const std::string path = segment_path(log_.directory, base, suffix);
    MR_CO_TRY(co_await remove_if_present(disk, path));
  }
  MR_CO_TRY(co_await disk.sync_directory(log_.directory));
  MR_CO_TRY(co_await cut_out_holes(context.shard, segment));
  MR_CO_TRY(co_await index(context, base, segment.tail.start.offset));
  co_return co_await fill_tail(context, segment.tail);
}

Task<Result<void>> LogRepair::cut_out_holes(ShardContext& shard,
                                            const SegmentAudit& segment) const {
  const Offset base = segment.report.base;
  const std::string path = segment_path(log_.directory, base, kLogSuffix);
  const OpenOptions existing{.mode = OpenMode::kWrite};
  auto reader = co_await ForwardReader::open(shard, path, existing);
  MR_CO_TRY(reader);
  const Hole& tail = segment.tail;
  if (segment.tail_has_data) {
    MR_CO_TRY(co_await keep_cut_bytes(shard, *reader, log_.directory, base, tail.start.position,
                                      tail.end_position));
  }
  if (segment.holes.empty()) {
    MR_CO_TRY(co_await reader->file().truncate(tail.start.position));
    co_return co_await reader->file().sync();
  }

  const std::string draft_path = segment_path(log_.directory, base, kLogSuffix, Edition::kDraft);
  const OpenOptions fresh{.mode = OpenMode::kReplace};
  const auto file = co_await shard.disk.open(draft_path, fresh);
  MR_CO_TRY(file);
  DraftWriter draft{**file};
  uint64_t position = 0;
  for (const Hole& hole : segment.holes) {
    MR_CO_TRY(co_await draft.copy(*reader, position, hole.start.position));
    MR_CO_TRY(co_await keep_cut_bytes(shard, *reader, log_.directory, base, hole.start.position,
                                      hole.end_position));
    const std::string filler = empty_batch(hole.start.offset, hole.end_offset, audit_.epochs);
    const Bytes bytes = as_bytes(filler);
    MR_CO_TRY(co_await draft.add(bytes));
    position = hole.end_position;
  }
  MR_CO_TRY(co_await draft.copy(*reader, position, tail.start.position));
  MR_CO_TRY(co_await (*file)->sync());
  MR_CO_TRY(co_await shard.disk.rename(draft_path, path));
  co_return co_await shard.disk.sync_directory(log_.directory);
}

// In segments of their own, since the offsets may be more than one can span.
Task<Result<void>> LogRepair::fill_tail(SegmentContext& context, const Hole& tail) const {
  for (Offset base = tail.start.offset; base < tail.end_offset;) {
    const Offset end = base + std::min<int64_t>(tail.end_offset - base, INT32_MAX);
    const std::string path = segment_path(log_.directory, base, kLogSuffix);
    const std::string filler = empty_batch(base, end, audit_.epochs);
    MR_CO_TRY(co_await replace_file(context.shard.disk, path, filler));
    MR_CO_TRY(co_await index(context, base, end));
    base = end;
  }
  co_return Result<void>{};
}

Task<Result<void>> LogRepair::index(SegmentContext& context, Offset base, Offset end) const {
  const SegmentClaims claims{
      .directory = log_.directory, .base = base, .end = end, .order = {audit_.order.gaps_end}};
  co_return co_await rebuild_indexes(context, claims, kRepairIndexIntervalBytes);
}

}  // namespace millrace
