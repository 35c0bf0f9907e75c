#include "storage/compaction/compaction_round.h"

#include <algorithm>

#include "storage/segment/doomed_file.h"
#include "storage/segment/segment_files.h"

namespace millrace {
namespace {

constexpr uint64_t kDraftWriteBytes = 128 * kKiB;

// Small syncs along the way, instead of a long one that a producer's write could queue behind.
constexpr uint64_t kDraftSyncBytes = 4 * kMiB;

constexpr size_t kDoomedFilesMax = 8;
constexpr size_t kKeyMapShareOfMemory = 8;

}  // namespace

CompactionRound::CompactionRound(const UpkeepClaim& claim, LogSet& logs, Backlog& backlog)
    : log_(claim.log()),
      shard_(log_.context.shard),
      logs_(logs),
      backlog_(backlog),
      pacer_(log_, log_.context.options.compaction_bytes_per_second),
      rewriter_(shard_.scheduler, shard_.buffers),
      tails_(shard_.buffers, 0),
      draft_context_{shard_, log_.context.options, log_.context.files, tails_, log_.context.space} {
}

Task<Result<void>> CompactionRound::run(std::span<const SealedSegment> segments) {
  LogHistory& history = log_.point.history;
  const StoreOptions& options = log_.context.options;
  const size_t map_bytes =
      std::min(options.key_map_bytes,
               shard_.buffers.budget() / kKeyMapShareOfMemory / options.directory_count);
  const uint64_t dirty_records =
      segments.back().end - std::min(history.cleaned_end, segments.back().end);
  KeyMap keys = co_await KeyMap::make(shard_, dirty_records, map_bytes);
  const auto mapped_end = co_await map_keys(segments, keys);
  MR_CO_TRY(mapped_end);
  mapped_end_ = *mapped_end;

  // This also moves the durable recovery point past the segments, so that replay leaves them alone.
  history.gaps_end = std::max(history.gaps_end, mapped_end_);
  const Task<Result<void>> save = logs_.save_points();
  MR_CO_TRY(co_await save);

  BatchFilter filter(rewriter_, keys, mapped_end_, shard_.clock.wall_time(),
                     log_.spec.options.compaction.tombstone_life_ms);
  segments = {segments.begin(),
              std::ranges::lower_bound(segments, mapped_end_, {}, &SealedSegment::base)};
  while (!segments.empty()) {
    const auto group = segments.first(segments_to_merge(segments, log_.spec.options.segment_bytes));
    const auto written = co_await write_draft(group, filter);
    if (!written) {
      MR_CO_TRY(co_await settle_drafts(shard_.disk, log_.spec.directory));
      co_return written;
    }
    MR_CO_TRY(co_await replace(group));
    segments = segments.subspan(group.size());
  }
  history.cleaned_end = std::max(history.cleaned_end, mapped_end_);
  history.tombstones_due = filter.tombstones_due();
  co_return Result<void>{};
}

Task<Result<void>> CompactionRound::scan(Offset base, Offset from, const BatchVisitor& visit,
                                         const bool& done) {
  const SegmentClaims claims = log_.claims_of(base);
  const std::string path = segment_path(log_.spec.directory, base, kLogSuffix);
  const OpenOptions options{.mode = OpenMode::kRead, .direct = log_.context.options.direct};
  const Pace pace = [this](uint64_t bytes) {
    shard_.metrics.compaction_read_bytes.add(bytes);
    return pacer_.pace(bytes);
  };
  auto reader = co_await ForwardReader::open(shard_, path, options, pace);
  MR_CO_TRY(reader);

  BatchScanner scanner(*reader, {.offset = base}, claims.order);
  while (!done) {
    const auto found = co_await scanner.next();
    MR_CO_TRY(found);
    if (!*found) {
      break;
    }
    if (scanner.batch().last_offset() >= from) {
      const auto batch = co_await scanner.bytes();
      MR_CO_TRY(batch);
      const Task<Result<void>> visiting = visit(*batch);
      MR_CO_TRY(co_await visiting);
    }
  }
  if (!done && !describe_end(claims, scanner).empty()) {
    backlog_.suspect(log_.spec.id, base);
    co_return make_error(ErrorCode::kCorrupt, "{} is damaged", path);
  }
  co_return Result<void>{};
}

Task<Result<Offset>> CompactionRound::map_keys(std::span<const SealedSegment> segments,
                                               KeyMap& keys) {
  const Offset from = std::max(log_.point.history.cleaned_end, log_.start);
  Offset mapped_end = segments.back().end;
  bool full = false;
  bool is_control = false;
  const std::function<void(const StoredRecord&)> put = [&](const StoredRecord& record) {
    if (!full && !is_control && record.offset >= from && record.key &&
        !keys.put(*record.key, record.offset)) {
      full = true;
      mapped_end = record.offset;
    }
  };
  const BatchVisitor put_all = [&](Bytes batch) {
    is_control = BatchHeader(batch).is_control();
    return rewriter_.for_each(batch, put);
  };
  for (const SealedSegment& segment : segments) {
    if (segment.end > from && !full) {
      MR_CO_TRY(co_await scan(segment.base, from, put_all, full));
    }
  }
  co_return mapped_end;
}

Task<Result<void>> CompactionRound::write_draft(std::span<const SealedSegment> group,
                                                BatchFilter& filter) {
  Segment draft(draft_context_, log_.spec.directory, group.front().base, SegmentSummary{},
                Edition::kDraft);
  MR_CO_TRY(co_await draft.file().create());
  draft_end_ = draft.base();
  draft_gaps_ = {};
  const BatchVisitor copy = [&](Bytes batch) { return copy_batch(batch, filter, draft); };
  const bool never = false;
  for (const SealedSegment& segment : group) {
    MR_CO_TRY(co_await scan(segment.base, segment.base, copy, never));
  }
  shard_.metrics.compaction_written_bytes.add(draft.file().size());
  MR_CO_TRY(co_await draft.complete());

  draft_gaps_.trailing = group.back().end - draft_end_;
  log_.point.history.gaps.allow(draft.base(), draft_gaps_);
  const Task<Result<void>> save = logs_.save_points();
  co_return co_await save;
}

Task<Result<void>> CompactionRound::copy_batch(Bytes batch, BatchFilter& filter, Segment& draft) {
  // Readers need the last header to get past the gap, and a new replica those of a producer's
  // last batches to recognise their retries.
  const BatchHeader header(batch);
  const Offset base_offset = header.base_offset();
  const Offset end_offset = header.last_offset() + 1;
  const bool keep_header = end_offset >= mapped_end_ || log_.producers.remembers(header);
  const auto kept = co_await filter.filter(batch, keep_header);
  MR_CO_TRY(kept);
  SegmentFile& file = draft.file();
  if (file.size() + kept->size() > INT32_MAX) {
    co_return make_error(ErrorCode::kTooLarge, "{} would grow past 2 GiB", file.path());
  }
  if (!kept->empty()) {
    draft.append(*kept, log_.spec.options, kNoTimestamp);
    draft_gaps_.add(draft_end_, base_offset);
    draft_end_ = end_offset;
  }
  while (file.size() >= file.written() + kDraftWriteBytes) {
    // A draft must not get producers refused. If they are already, it may be what makes room.
    if (const Space& space = log_.context.space; space.is_tight() && !space.shortage()) {
      co_return make_error(ErrorCode::kNoSpace, "there is no room for {}", file.path());
    }
    const uint64_t end = file.written() + kDraftWriteBytes;
    const Sync sync = end % kDraftSyncBytes == 0 ? Sync::kYes : Sync::kNo;
    MR_CO_TRY(co_await file.write(end, sync, log_.spec.options.segment_bytes));
    MR_CO_TRY(co_await pacer_.pace(kDraftWriteBytes));
  }
  co_return Result<void>{};
}

Task<Result<void>> CompactionRound::replace(std::span<const SealedSegment> group) {
  std::vector<DoomedFile> doomed;
  for (size_t index = 0; index < group.size() && doomed.size() < kDoomedFilesMax; ++index) {
    const std::string path = segment_path(log_.spec.directory, group[index].base, kLogSuffix);
    std::optional<DoomedFile> file = co_await DoomedFile::hold(shard_, path);
    if (file) {
      doomed.push_back(std::move(*file));
    }
  }
  MR_CO_TRY(co_await swap(group.front().base, group.back().end));
  const std::function<bool()> hurried = [this] { return log_.is_hurried(); };
  for (DoomedFile& file : doomed) {
    co_await file.shred(hurried);
  }
  co_return Result<void>{};
}

Task<Result<void>> CompactionRound::swap(Offset base, Offset end) {
  // From here on a failure leaves files that only a start can sort out.
  const auto committed = co_await commit_swap(shard_.disk, log_.spec.directory, base, end);
  MR_CO_TRY(as_final(committed));
  log_.segments.begin_replacing(base, end);
  const auto finished = co_await finish_swap(shard_.disk, log_.spec.directory, base, end);
  if (!finished) {
    log_.damage = make_error(ErrorCode::kIo, "storage is offline: {}", finished.error().message);
  }
  log_.point.history.gaps.settle(base, end, draft_gaps_);
  log_.segments.end_replacing();
  log_.notify();
  co_return as_final(finished);
}

}  // namespace millrace
