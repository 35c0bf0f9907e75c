#include "engine/adoption/partition_check.h"

#include <algorithm>

#include "core/io/small_files.h"
#include "core/record/batch_header.h"
#include "core/record/record_fields.h"
#include "engine/adoption/offset_checkpoint.h"
#include "storage/recovery/kept_bytes.h"
#include "storage/recovery/partition_directory.h"
#include "storage/segment/batch_scanner.h"
#include "storage/segment/segment_name.h"

namespace millrace {
namespace {

/// A header, and enough of a control batch's one record to reach the end of its key.
constexpr size_t kBatchStartBytes = kBatchHeaderBytes + 32;

// Kafka raises a partition's epoch once more as it stops, and not in these files. A wider margin
// would put our batches ahead of the epoch that Kafka goes on with, should the user return to it.
constexpr int32_t kEpochMargin = 1;

/// A control record's key is a version and a type, both i16. Type 0 aborts a transaction.
bool is_abort_marker(Bytes batch) {
  RecordCursor cursor{batch.data() + kBatchHeaderBytes, batch.data() + batch.size()};
  uint64_t unused = 0;
  std::optional<Bytes> key;
  // The length, the attributes, and the deltas of time and offset come first.
  return cursor.read(unused) && cursor.read(unused) && cursor.read<kVarlongBytesMax>(unused) &&
         cursor.read(unused) && cursor.take_nullable(key) && key && key->size() >= 4 &&
         load_big_endian<int16_t>(key->data() + 2) == 0;
}

class BatchWalk {
 public:
  BatchWalk(ShardContext& shard, PartitionFindings& findings)
      : shard_(shard), findings_(findings) {}

  Task<Result<void>> walk_segment(std::string path, Offset base) {
    const OpenOptions options{.mode = OpenMode::kRead};
    const auto file = co_await shard_.disk.open(path, options);
    MR_CO_TRY(file);
    const auto size = co_await (*file)->size();
    MR_CO_TRY(size);
    if (base < findings_.end) {
      findings_.objections.insert(Objection::kBrokenBatch);
    }
    findings_.end = base;

    const Buffer buffer = shard_.buffers.allocate(kWindowBytes);
    size_t stride = 0;
    for (uint64_t position = 0; position < *size;) {
      // Among large batches, little of a large read would be headers.
      const MutableBytes room =
          buffer.bytes().first(stride < kWindowBytes / 4 ? kWindowBytes : kBatchStartBytes);
      const auto count = co_await (*file)->read_at(position, room);
      MR_CO_TRY(count);
      const uint64_t start = position;
      const uint64_t end = start + *count;
      do {
        const Bytes rest = room.subspan(position - start, end - position);
        stride = take(rest.first(std::min(rest.size(), kBatchStartBytes)), *size - position);
        position += stride;
      } while (position + kBatchStartBytes <= end);
    }
    co_return Result<void>{};
  }

  [[nodiscard]] bool has_open_transactions() const { return !in_transaction_.empty(); }
  [[nodiscard]] LeaderEpoch last_epoch() const { return last_epoch_; }

 private:
  static constexpr size_t kWindowBytes = 128 * kKiB;

  /// Looks at the start of a batch, and yields how far to go on. `left` is the rest of the file.
  uint64_t take(Bytes start, uint64_t left) {
    if (std::ranges::all_of(start, [](std::byte byte) { return byte == std::byte{0}; })) {
      return left;  // Space that Kafka reserved.
    }
    if (start.size() > batch_field::kMagic && start[batch_field::kMagic] < std::byte{kBatchMagic}) {
      findings_.objections.insert(Objection::kOldFormat);
      return left;
    }
    if (start.size() < kBatchHeaderBytes || !follows(BatchHeader(start), left)) {
      findings_.objections.insert(Objection::kBrokenBatch);
      return left;
    }

    const BatchHeader batch(start);
    findings_.end = batch.last_offset() + 1;
    last_epoch_ = batch.leader_epoch();
    findings_.largest_epoch = std::max(findings_.largest_epoch, last_epoch_);
    if (batch.codec() > Codec::kZstd) {
      findings_.objections.insert(Objection::kUnknownCodec);
    }
    if (batch.is_control()) {
      if (in_transaction_.erase(batch.producer_id()) > 0 &&
          is_abort_marker(start.first(std::min(start.size(), batch.size())))) {
        findings_.objections.insert(Objection::kAbortedTransaction);
      }
    } else if (batch.is_transactional() && batch.record_count() > 0) {
      in_transaction_.insert(batch.producer_id());
    }
    return batch.size();
  }

  [[nodiscard]] bool follows(BatchHeader batch, uint64_t left) const {
    return batch.magic() == kBatchMagic && batch.size() >= kBatchHeaderBytes &&
           batch.size() <= left && batch.base_offset() >= findings_.end &&
           batch.last_offset() >= batch.base_offset() && batch.last_offset() < Offset{INT64_MAX};
  }

  ShardContext& shard_;
  PartitionFindings& findings_;
  std::set<ProducerId> in_transaction_;
  LeaderEpoch last_epoch_ = kNoEpoch;
};

/// Recovery would take a fault here for an unfinished write, and cut off all that follows it.
Task<Result<void>> check_last_segment(ShardContext& shard, std::string path, ScanPoint from,
                                      PartitionFindings& findings) {
  const OpenOptions options{.mode = OpenMode::kRead};
  auto reader = co_await ForwardReader::open(shard, std::move(path), options);
  MR_CO_TRY(reader);
  BatchScanner scanner(*reader, from, {.gaps_end = Offset{INT64_MAX}});
  for (bool more = true; more;) {
    const auto found = co_await scanner.next();
    MR_CO_TRY(found);
    more = *found;
  }
  const uint64_t intact = scanner.end().position;
  const uint64_t size = reader->size();
  const auto unused = co_await is_all_zeros(*reader, intact, size);
  MR_CO_TRY(unused);
  if (!*unused) {
    findings.objections.insert(Objection::kBrokenBatch);
  }
  co_return Result<void>{};
}

Task<Result<void>> check_other_file(Disk& disk, const std::string& path,
                                    PartitionFindings& findings) {
  if (path.ends_with(".swap")) {
    findings.objections.insert(Objection::kSwapFile);
  } else if (path.ends_with("/leader-epoch-checkpoint")) {
    const auto file = co_await read_file(disk, path);
    MR_CO_TRY(file);
    if (const std::optional<LeaderEpoch> epoch = largest_checkpointed_epoch(*file)) {
      const LeaderEpoch seen{std::min(epoch->value, INT32_MAX - kEpochMargin) + kEpochMargin};
      findings.largest_epoch = std::max(findings.largest_epoch, seen);
    }
  } else if (path.ends_with(".txnindex")) {
    const auto size = co_await file_size(disk, path);
    MR_CO_TRY(size);
    if (*size > 0) {
      findings.objections.insert(Objection::kAbortedTransaction);
    }
  }
  co_return Result<void>{};
}

}  // namespace

Task<Result<PartitionFindings>> check_kafka_partition(ShardContext& shard, std::string path) {
  const auto contents = co_await survey_partition(shard.disk, path);
  MR_CO_TRY(contents);
  PartitionFindings findings;
  if (contents->topic != Uuid{}) {
    findings.topic = contents->topic;
  }
  for (const std::string& file : contents->other_files) {
    MR_CO_TRY(co_await check_other_file(shard.disk, file, findings));
  }
  BatchWalk walk(shard, findings);
  for (const Offset base : contents->segments) {
    const std::string segment = segment_path(path, base, kLogSuffix);
    const ScanPoint start{.offset = base, .epoch = walk.last_epoch()};
    MR_CO_TRY(co_await walk.walk_segment(segment, base));
    if (base == contents->segments.back() && findings.objections.empty()) {
      MR_CO_TRY(co_await check_last_segment(shard, segment, start, findings));
    }
  }
  if (walk.has_open_transactions()) {
    findings.objections.insert(Objection::kOpenTransaction);
  }
  co_return findings;
}

}  // namespace millrace
