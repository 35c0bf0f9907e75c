#include "storage/segment/segment_check.h"

#include <array>

namespace millrace {
namespace {

/// The part of an index that counts. None if the file lacks it.
Task<Result<std::optional<std::string>>> read_index(Disk& disk, std::string path,
                                                    std::optional<size_t> bytes) {
  std::optional<std::string> contents;
  if (bytes == size_t{0}) {
    co_return std::optional(std::string());
  }
  auto file = co_await read_file(disk, std::move(path));
  if (file && file->size() >= bytes.value_or(0)) {
    file->resize(bytes.value_or(file->size()));
    contents = std::move(*file);
  } else if (!file && file.error().code != ErrorCode::kNotFound &&
             file.error().code != ErrorCode::kTooLarge) {
    co_return file.error();
  }
  co_return contents;
}

/// Calls `visit(batch, position)` for each intact batch.
template <class Visitor>
Task<Result<SegmentVerdict>> walk_segment(ShardContext& shard, bool direct,
                                          const SegmentClaims& claims, Pace pace,
                                          const Visitor& visit) {
  const std::string path = segment_path(claims.directory, claims.base, kLogSuffix);
  const ScanPoint start{.offset = claims.base, .epoch = claims.epoch_before};
  const OpenOptions options{.mode = OpenMode::kRead, .direct = direct};
  auto reader = co_await ForwardReader::open(shard, path, options, std::move(pace));
  if (reader.failed_with(ErrorCode::kNotFound)) {
    co_return SegmentVerdict{.intact_end = start, .damage = fmt::format("{} is missing", path)};
  }
  MR_CO_TRY(reader);
  const uint64_t size = claims.synced ? claims.synced->size : reader->size();
  reader->limit(size);

  BatchScanner scanner(*reader, start, claims.order);
  while (true) {
    const auto found = co_await scanner.next();
    MR_CO_TRY(found);
    if (!*found) {
      break;
    }
    visit(scanner.batch(), scanner.position());
  }

  SegmentVerdict verdict{.intact_end = scanner.end(), .damage = describe_end(claims, scanner)};
  if (verdict.damage.empty() && scanner.end().position < size) {
    verdict.damage = fmt::format("{} has {} bytes, but {} were synced", path, reader->size(), size);
  }
  co_return verdict;
}

}  // namespace

std::string describe_damage(std::string_view path, const ScanPoint& place, std::string_view fault) {
  return fmt::format("{} is damaged at byte {}, offset {}: {}", path, place.position,
                     place.offset.value, fault);
}

std::string describe_end(const SegmentClaims& claims, const BatchScanner& scanner) {
  const std::string path = segment_path(claims.directory, claims.base, kLogSuffix);
  const ScanPoint& end = scanner.end();
  if (!scanner.fault().empty()) {
    return describe_damage(path, end, scanner.fault());
  }
  const SegmentGaps found{.checksum = scanner.gaps().checksum, .trailing = claims.end - end.offset};
  const GapVerdict verdict =
      claims.gaps ? claims.gaps->judge(claims.base, found) : GapVerdict::kAsRecorded;
  if (verdict == GapVerdict::kEndsEarly || !claims.order.may_follow(end.offset, claims.end)) {
    return fmt::format("{} ends at offset {}, but should reach {}", path, end.offset.value,
                       claims.end.value);
  }
  return verdict == GapVerdict::kShifted ? fmt::format("{} is damaged: {}", path, kShiftedOffsets)
                                         : "";
}

Task<Result<LoadedIndexes>> load_indexes(Disk& disk, const SegmentClaims& claims) {
  std::optional<size_t> offset_bytes;
  std::optional<size_t> time_bytes;
  if (claims.synced) {
    offset_bytes = claims.synced->index.stored.offset_entries * kOffsetIndexFormat.entry_bytes();
    time_bytes = claims.synced->index.stored.time_entries * kTimeIndexFormat.entry_bytes();
  }
  const std::string offsets_path = segment_path(claims.directory, claims.base, kOffsetIndexSuffix);
  const std::string times_path = segment_path(claims.directory, claims.base, kTimeIndexSuffix);
  auto offsets = co_await read_index(disk, offsets_path, offset_bytes);
  MR_CO_TRY(offsets);
  auto times = co_await read_index(disk, times_path, time_bytes);
  MR_CO_TRY(times);
  const std::string_view missing = !*offsets ? kOffsetIndexSuffix : !*times ? kTimeIndexSuffix : "";

  IndexAudit audit(claims.base, std::move(*offsets).value_or(""), std::move(*times).value_or(""),
                   claims.order.gaps_end);
  co_return LoadedIndexes{.audit = std::move(audit), .missing = missing};
}

Task<Result<SegmentVerdict>> check_segment(ShardContext& shard, bool direct, SegmentClaims claims,
                                           Pace pace) {
  auto indexes = co_await load_indexes(shard.disk, claims);
  MR_CO_TRY(indexes);
  IndexAudit& audit = indexes->audit;
  const std::string_view missing = indexes->missing;
  const auto note = [&audit](BatchHeader batch, uint64_t position) { audit.add(batch, position); };
  auto verdict = co_await walk_segment(shard, direct, claims, std::move(pace), note);
  MR_CO_TRY(verdict);
  const std::string_view wrong = missing.empty() ? audit.finish(!claims.synced) : missing;
  if (verdict->damage.empty() && !wrong.empty()) {
    verdict->bad_index = segment_path(claims.directory, claims.base, wrong);
  }
  co_return verdict;
}

Task<Result<void>> rebuild_indexes(SegmentContext& context, SegmentClaims claims,
                                   uint64_t interval_bytes) {
  SegmentIndex index(context, claims.directory, claims.base, IndexSummary{}, Edition::kDraft);
  const auto note = [&](BatchHeader batch, uint64_t position) {
    index.add(batch, position, interval_bytes);
  };
  const Pace unpaced;
  const auto verdict =
      co_await walk_segment(context.shard, context.options.direct, claims, unpaced, note);
  MR_CO_TRY(verdict);
  if (!verdict->damage.empty()) {
    co_return Error{ErrorCode::kCorrupt, verdict->damage};
  }
  index.add_latest_time();
  const IndexSummary everything = index.summary_with_pending();
  MR_CO_TRY(co_await index.store(everything.stored));
  MR_CO_TRY(co_await install_index_drafts(context.shard.disk, claims.directory, claims.base));
  co_return co_await context.shard.disk.sync_directory(claims.directory);
}

Task<Result<void>> install_index_drafts(Disk& disk, std::string directory, Offset base) {
  const std::array suffixes{kOffsetIndexSuffix, kTimeIndexSuffix};
  for (const std::string_view suffix : suffixes) {
    const std::string draft = segment_path(directory, base, suffix, Edition::kDraft);
    const std::string current = segment_path(directory, base, suffix);
    const auto renamed = co_await disk.rename(draft, current);
    if (!renamed && renamed.error().code != ErrorCode::kNotFound) {
      co_return renamed;
    }
  }
  co_return Result<void>{};
}

}  // namespace millrace
