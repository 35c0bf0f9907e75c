#include "core/record/batch_checker.h"

#include <algorithm>
#include <array>
#include <vector>

#include "core/record/batch_header.h"
#include "core/record/decompressor.h"
#include "core/record/record_walker.h"
#include "core/runtime/semaphore.h"

namespace millrace {
namespace {

/// More than one, so that a huge batch does not hold up the others; few, to bound their memory.
constexpr size_t kInflationsMax = 4;
constexpr size_t kInflatedBytesPerTurn = 256 * kKiB;

Error invalid(std::string_view cause) {
  return {ErrorCode::kInvalidRecord, std::string(cause)};
}

Result<void> check_framing(Bytes batch, size_t bytes_max) {
  if (batch.empty()) {
    return invalid("there is no batch; send exactly one for each partition");
  }
  // Older formats keep the magic at the same place, and may be shorter than our header.
  if (batch.size() > batch_field::kMagic && batch[batch_field::kMagic] != std::byte{kBatchMagic}) {
    const auto magic = static_cast<int>(batch[batch_field::kMagic]);
    return make_error(magic < kBatchMagic ? ErrorCode::kInvalidRecord : ErrorCode::kCorrupt,
                      "the batch has format {}; use a client that writes format 2", magic);
  }
  if (batch.size() < kBatchHeaderBytes) {
    return invalid("the batch is cut short");
  }
  if (load_big_endian<int32_t>(batch.data() + batch_field::kLength) <
      static_cast<int32_t>(kBatchHeaderBytes - batch_field::kLeaderEpoch)) {
    return make_error(ErrorCode::kCorrupt, "the batch's length is less than its header's");
  }
  const size_t size = BatchHeader(batch).size();
  if (size > batch.size()) {
    return invalid("the batch is cut short");
  }
  if (size < batch.size()) {
    return invalid("more bytes follow the batch; send exactly one for each partition");
  }
  if (size > bytes_max) {
    return make_error(ErrorCode::kTooLarge,
                      "the batch has {} bytes, and the limit is {}; send smaller batches, or raise "
                      "the topic's max.message.bytes",
                      size, bytes_max);
  }
  const BatchHeader header(batch);
  if (header.crc() != batch_crc(batch)) {
    return make_error(ErrorCode::kCorrupt, "the batch's checksum does not match");
  }
  if (header.codec() > Codec::kZstd) {
    return make_error(ErrorCode::kUnsupported,
                      "the batch has the unknown codec {}; use gzip, snappy, lz4 or zstd",
                      static_cast<int>(header.codec()));
  }
  return {};
}

Result<void> check_producer_fields(BatchHeader header) {
  if (header.base_offset() != Offset{0}) {
    return invalid("the batch's base offset is not 0; the log assigns offsets");
  }
  if (header.record_count() < 1 || header.last_offset_delta() != header.record_count() - 1) {
    return make_error(ErrorCode::kInvalidRecord,
                      "the batch claims {} records and a last offset delta of {}",
                      header.record_count(), header.last_offset_delta());
  }
  if (header.is_control() || header.has_delete_horizon()) {
    return invalid("only a broker may write a control batch or set a delete horizon");
  }
  if (header.is_transactional()) {
    return invalid("transactions are not supported; produce without a transactional.id");
  }
  if (header.has_log_append_time()) {
    return make_error(ErrorCode::kInvalidTimestamp,
                      "a producer may not set the timestamp type to LogAppendTime");
  }
  if (header.producer_id() != kNoProducer &&
      (header.producer_id().value < 0 || header.producer_epoch() < 0 ||
       header.base_sequence() < 0)) {
    return invalid("the batch's producer id, epoch or sequence is negative");
  }
  return {};
}

/// Whether `later - earlier` is above `limit`, where INT64_MAX means no limit.
bool gap_exceeds(Timestamp earlier, Timestamp later, int64_t limit) {
  const uint64_t gap = static_cast<uint64_t>(later.value) - static_cast<uint64_t>(earlier.value);
  return later > earlier && limit != INT64_MAX && gap > static_cast<uint64_t>(limit);
}

Result<void> check_records(BatchHeader header, const RecordSummary& records) {
  if (records.count != header.record_count()) {
    return make_error(ErrorCode::kInvalidRecord, "the batch claims {} records, and holds {}",
                      header.record_count(), records.count);
  }
  if (!records.consecutive) {
    return invalid("the offset deltas of the batch's records do not count up from 0");
  }
  return {};
}

Result<void> check_times(const RecordSummary& records, const BatchRules& rules, Timestamp now) {
  if (gap_exceeds(now, records.latest, rules.time_after_max_ms)) {
    return make_error(ErrorCode::kInvalidTimestamp,
                      "a record's time, {}, is more than {} ms ahead of the broker's; give times "
                      "in milliseconds, or raise message.timestamp.after.max.ms",
                      records.latest.value, rules.time_after_max_ms);
  }
  if (gap_exceeds(records.earliest, now, rules.time_before_max_ms)) {
    return make_error(ErrorCode::kInvalidTimestamp,
                      "a record's time, {}, is more than {} ms behind the broker's; give times in "
                      "milliseconds, or raise message.timestamp.before.max.ms",
                      records.earliest.value, rules.time_before_max_ms);
  }
  return {};
}

void mend_max_timestamp(MutableBytes batch, Timestamp latest) {
  const Timestamp wanted = std::max(latest, kNoTimestamp);
  if (BatchHeader(batch).max_timestamp() != wanted) [[unlikely]] {
    store_big_endian(&batch[batch_field::kMaxTimestamp], wanted.value);
    store_big_endian(&batch[batch_field::kCrc], batch_crc(batch));
  }
}

}  // namespace

struct BatchChecker::State {
  State(Scheduler& shard_scheduler, BufferPool& shard_buffers)
      : scheduler(shard_scheduler), buffers(shard_buffers), inflations(scheduler, kInflationsMax) {}

  /// Feeds the records of a compressed batch to `walker`.
  Task<Result<void>> inflate(Bytes batch, size_t bytes_max, RecordWalker& walker) {
    const Semaphore::Permit permit = co_await inflations.acquire();
    const Codec codec = BatchHeader(batch).codec();
    auto& spares = idle[static_cast<size_t>(codec)];
    if (spares.empty()) {
      spares.push_back(Decompressor::create(codec, buffers));
    }
    std::unique_ptr<Decompressor> decompressor = std::move(spares.back());
    spares.pop_back();

    decompressor->start(batch.subspan(kBatchHeaderBytes), bytes_max);
    Result<void> walked = co_await drain(*decompressor, walker);
    decompressor->stop();
    spares.push_back(std::move(decompressor));
    co_return walked;
  }

  Task<Result<void>> drain(Decompressor& decompressor, RecordWalker& walker) {
    while (true) {
      const Result<Bytes> piece = decompressor.next();
      MR_CO_TRY(piece);
      if (piece->empty()) {
        co_return Result<void>{};
      }
      MR_CO_TRY(walker.feed(*piece));
      inflated_since_yield += piece->size();
      if (inflated_since_yield >= kInflatedBytesPerTurn) {
        inflated_since_yield = 0;
        co_await scheduler.yield();
      }
    }
  }

  Scheduler& scheduler;
  BufferPool& buffers;
  Semaphore inflations;
  size_t inflated_since_yield = 0;  ///< Over all batches, so that many small ones yield too.
  std::array<std::vector<std::unique_ptr<Decompressor>>, kCodecCount> idle;
};

BatchChecker::BatchChecker(Scheduler& scheduler, BufferPool& buffers)
    : state_(std::make_unique<State>(scheduler, buffers)) {}

BatchChecker::~BatchChecker() = default;

Task<Result<void>> BatchChecker::check(MutableBytes batch, const BatchRules& rules, Timestamp now) {
  MR_CO_TRY(check_framing(batch, rules.bytes_max));
  const Bytes bytes = batch;
  const BatchHeader header(bytes);
  MR_CO_TRY(check_producer_fields(header));

  RecordWalker walker(header.base_timestamp());
  walker.require_keys(rules.keys_required);
  if (header.codec() == Codec::kNone) {
    MR_CO_TRY(walker.feed(bytes.subspan(kBatchHeaderBytes)));
  } else {
    MR_CO_TRY(co_await state_->inflate(bytes, rules.decompressed_bytes_max, walker));
  }
  MR_CO_TRY(walker.finish());
  MR_CO_TRY(check_records(header, walker.summary()));
  if (!rules.log_append_time) {
    MR_CO_TRY(check_times(walker.summary(), rules, now));
    mend_max_timestamp(batch, walker.summary().latest);
  }
  co_return Result<void>{};
}

Task<Result<TimedOffset>> BatchChecker::find_time(Bytes batch, Timestamp time, Offset from) {
  MR_CO_TRY(check_framing(batch, SIZE_MAX));
  const BatchHeader header(batch);
  const bool appended = header.has_log_append_time();  // Which stands for every record's time.
  if (header.record_count() == 0 || (appended && header.max_timestamp() < time)) {
    co_return TimedOffset{};
  }

  RecordWalker walker(header.base_timestamp(),
                      {.offset = {from - header.base_offset()},
                       .timestamp = appended ? Timestamp{INT64_MIN} : time});
  if (header.codec() == Codec::kNone) {
    MR_CO_TRY(walker.feed(batch.subspan(kBatchHeaderBytes)));
  } else {
    MR_CO_TRY(co_await state_->inflate(batch, INT32_MAX, walker));
  }
  MR_CO_TRY(walker.finish());
  TimedOffset match = walker.summary().match;
  if (match.offset != kNoOffset) {
    if (match.offset.value < 0 || match.offset.value > header.last_offset_delta()) {
      co_return invalid("a record's offset is outside its batch");
    }
    match.offset = header.base_offset() + match.offset.value;
    match.timestamp = appended ? header.max_timestamp() : match.timestamp;
  }
  co_return match;
}

}  // namespace millrace
