#include "storage/recovery/log_recovery.h"

#include <algorithm>
#include <array>

#include "storage/recovery/partition_directory.h"
#include "storage/segment/segment_name.h"

namespace millrace {
namespace {

enum class Plan { kCreate, kSetAsideAndCreate, kRecover, kUnidentified, kSegmentsMissing };

Plan plan_for(const PartitionContents& found, Uuid topic, const RecoveryPoint& point) {
  const bool held_records = point.offset > Offset{0};
  if (found.segments.empty()) {
    return held_records ? Plan::kSegmentsMissing : Plan::kCreate;
  }
  if (found.topic != topic) {
    return held_records || !found.topic ? Plan::kUnidentified : Plan::kSetAsideAndCreate;
  }
  const bool whole = found.segments.front() == Offset{0} &&
                     std::ranges::binary_search(found.segments, point.segment);
  return whole ? Plan::kRecover : Plan::kSegmentsMissing;
}

void stop_log(LogState& log, std::string_view damage) {
  log.segments.clear();
  log.failure = make_error(ErrorCode::kIo, "{} is offline: {}", log.spec.directory, damage);
  log.context.shard.logger.error(
      "{}; its files are unchanged: restore them and restart, or delete the topic",
      log.failure->message);
}

/// Reads a segment's file forwards in aligned pieces, which suits a direct descriptor.
class ForwardReader {
 public:
  ForwardReader(File& file, uint64_t size, BufferPool& buffers)
      : file_(file), size_(size), buffers_(buffers) {}

  /// Empty if the file ends before the range does.
  Task<Result<Bytes>> view(uint64_t position, uint64_t length) {
    if (position + length > size_) {
      co_return Bytes{};
    }
    if (position + length > start_ + window_.size()) {
      // Small at first, since most logs have next to nothing above their recovery point.
      step_ = std::min({2 * step_, uint64_t{kMiB}, buffers_.budget() / 64});
      start_ = block_floor(position);
      window_ = {};
      const Buffer block = buffers_.allocate(std::max(step_, position + length - start_));
      const MutableBytes into = block.bytes();
      const auto count = co_await file_.read_at(start_, into);
      MR_CO_TRY(count);
      window_ = block.slice(0, *count);
    }
    const bool held = position + length <= start_ + window_.size();
    co_return held ? window_.bytes().subspan(position - start_, length) : Bytes{};
  }

 private:
  File& file_;
  uint64_t size_;
  BufferPool& buffers_;
  Buffer window_;
  uint64_t start_ = 0;
  uint64_t step_ = 16 * kKiB;
};

// Piece by piece, since the batch's length may be damaged.
Task<Result<bool>> checksum_holds(ForwardReader& reader, BatchHeader batch, uint64_t position) {
  constexpr uint64_t kPieceBytes = 32 * kKiB;
  const uint64_t end = position + batch.size();
  uint32_t crc = 0;
  for (uint64_t at = position + batch_field::kAttributes; at < end; at += kPieceBytes) {
    const auto piece = co_await reader.view(at, std::min(kPieceBytes, end - at));
    MR_CO_TRY(piece);
    if (piece->empty()) {
      co_return false;
    }
    crc = crc32c(*piece, crc);
  }
  co_return crc == batch.crc();
}

/// Moves the log's end over the intact batches that follow it. Yields whether it stopped at
/// something other than unused space.
Task<Result<bool>> scan_batches(LogState& log, Segment& segment, ForwardReader& reader) {
  const Timestamp now = log.context.shard.clock.wall_time();
  while (true) {
    const auto start = co_await reader.view(log.end.position, kBatchHeaderBytes);
    MR_CO_TRY(start);
    if (std::ranges::all_of(*start, [](std::byte byte) { return byte == std::byte{0}; })) {
      co_return false;
    }
    std::array<std::byte, kBatchHeaderBytes> header{};  // A copy, since the reader moves on.
    std::ranges::copy(*start, header.begin());
    const BatchHeader batch(header);
    if (batch.magic() != kBatchMagic || batch.base_offset() != log.end.offset ||
        batch.size() < kBatchHeaderBytes || batch.last_offset_delta() < 0) {
      co_return true;
    }
    const auto intact = co_await checksum_holds(reader, batch, log.end.position);
    MR_CO_TRY(intact);
    if (!*intact) {
      co_return true;
    }
    segment.note(batch, log.end.position, log.spec.options, now);
    log.producers.add(batch, now);
    log.end.offset = batch.last_offset() + 1;
    log.end.position += batch.size();
  }
}

/// Goes on from `log.end` in `segment`. The last segment is then cut there and synced.
Task<Result<void>> recover_segment(LogState& log, Segment& segment, bool is_last) {
  const ShardContext& shard = log.context.shard;
  const std::string& path = segment.file().path();
  const OpenOptions options{.mode = OpenMode::kWrite, .direct = log.context.options.direct};
  const auto file = co_await shard.disk.open(path, options);
  MR_CO_TRY(file);
  const auto size = co_await (*file)->size();
  MR_CO_TRY(size);
  if (*size < log.end.position) {
    stop_log(log,
             fmt::format("{} has {} bytes, but {} were synced", path, *size, log.end.position));
    co_return Result<void>{};
  }
  if (*size == log.end.position) {
    // A killed process may have cut it to this size without syncing that.
    if (is_last && !log.recovery_point.complete) {
      MR_CO_TRY(co_await (*file)->sync());
    }
    co_return Result<void>{};
  }

  // After a failed sync the page cache can hold bytes that the device never got.
  MR_CO_TRY(co_await (*file)->drop_cache());
  ForwardReader reader(**file, *size, shard.buffers);
  const auto torn = co_await scan_batches(log, segment, reader);
  MR_CO_TRY(torn);
  if (!is_last) {
    co_return Result<void>{};
  }
  if (*torn) {
    shard.logger.warn("{}: cut an unfinished write at byte {}, offset {}", path, log.end.position,
                      log.end.offset.value);
  }
  MR_CO_TRY(co_await (*file)->truncate(log.end.position));
  segment.file().recovered(log.end.position);
  co_return co_await (*file)->sync();
}

Task<Result<void>> recover_segments(LogState& log, const std::vector<Offset>& bases) {
  RecoveryPoint& point = log.recovery_point;
  log.producers = ProducerTable(point.producers);
  log.end = {.offset = point.offset};
  for (const Offset base : bases) {
    log.segments.push_back({.base = base});
    if (base < point.segment) {
      continue;
    }
    if (base > point.segment && base != log.end.offset) {
      stop_log(log, fmt::format("the segment at offset {} follows one that ends at {}", base.value,
                                log.end.offset.value));
      co_return Result<void>{};
    }
    const SegmentSummary summary = base == point.segment ? point.summary : SegmentSummary{};
    auto segment = std::make_unique<Segment>(log.context, log.spec.directory, base, summary);
    log.end.segment = base;
    log.end.position = summary.size;
    MR_CO_TRY(co_await recover_segment(log, *segment, base == bases.back()));
    if (log.failure) {
      co_return Result<void>{};
    }
    if (base == bases.back()) {
      log.segments.back().segment = std::move(segment);
    }
  }

  log.end.latest_time = log.active().index().latest_time();
  log.committed = log.end;
  if (log.end.offset != point.offset || log.end.segment != point.segment) {
    // A killed process may have made the last segment without syncing its name.
    MR_CO_TRY(co_await log.context.shard.disk.sync_directory(log.spec.directory));
    SegmentIndex& index = log.active().index();
    if (log.active().index_lags()) {
      const IndexSummary rebuilt = index.summary_with_pending();
      MR_CO_TRY(co_await index.store(rebuilt.stored));
    }
    point = log.point_at_end(index.summary());
  }
  co_return Result<void>{};
}

// An index only shortens scans, so one that has been removed starts again from nothing.
void forget_missing_indexes(LogState& log, const PartitionContents& found) {
  RecoveryPoint& point = log.recovery_point;
  for (const std::string_view suffix : {kOffsetIndexSuffix, kTimeIndexSuffix}) {
    if (!found.other_files.contains(segment_path(log.spec.directory, point.segment, suffix))) {
      point.summary.index.stored = {};
      point.complete = false;
    }
  }
}

Task<Result<void>> create_log(LogState& log) {
  MR_CO_TRY(
      co_await create_partition(log.context.shard.disk, log.spec.directory, log.spec.id.topic));
  log.recovery_point = {};
  log.segments.push_back({.base = Offset{0},
                          .segment = std::make_unique<Segment>(log.context, log.spec.directory,
                                                               Offset{0}, SegmentSummary{})});
  co_return Result<void>{};
}

}  // namespace

Task<Result<void>> recover_log(LogState& log, std::optional<RecoveryPoint> point) {
  const ShardContext& shard = log.context.shard;
  const bool known = point.has_value();
  log.recovery_point = std::move(point).value_or(RecoveryPoint{});
  const auto found = co_await survey_partition(shard.disk, log.spec.directory);
  MR_CO_TRY(found);

  const Plan plan = plan_for(*found, log.spec.id.topic, log.recovery_point);
  if (plan == Plan::kUnidentified) {
    stop_log(log, fmt::format("its partition.metadata does not name topic {}",
                              log.spec.id.topic.text()));
    co_return Result<void>{};
  }
  if (plan == Plan::kSegmentsMissing) {
    stop_log(log,
             fmt::format("segments below offset {} are missing", log.recovery_point.offset.value));
    co_return Result<void>{};
  }
  if (plan == Plan::kRecover) {
    if (!known) {  // A killed process may have been making it.
      MR_CO_TRY(co_await shard.disk.sync_directory(log.spec.directory));
    }
    forget_missing_indexes(log, *found);
    co_return co_await recover_segments(log, found->segments);
  }
  if (plan == Plan::kSetAsideAndCreate) {
    const Uuid unique = Uuid::generate(shard.random);
    const auto aside = co_await set_partition_aside(shard.disk, log.spec.directory, unique);
    MR_CO_TRY(aside);
    shard.logger.warn("{} held another topic's records, which are now in {}", log.spec.directory,
                      *aside);
  }
  co_return co_await create_log(log);
}

}  // namespace millrace
