#pragma once

#include <cstdint>

#include "core/base/assert.h"
#include "core/base/bytes.h"
#include "core/base/crc32c.h"
#include "core/base/ids.h"

namespace millrace {

enum class Codec : uint8_t { kNone, kGzip, kSnappy, kLz4, kZstd };
constexpr size_t kCodecCount = static_cast<size_t>(Codec::kZstd) + 1;

/// Where the fields of a version 2 record batch start.
namespace batch_field {
constexpr size_t kBaseOffset = 0;
constexpr size_t kLength = 8;
constexpr size_t kLeaderEpoch = 12;
constexpr size_t kMagic = 16;
constexpr size_t kCrc = 17;
constexpr size_t kAttributes = 21;
constexpr size_t kLastOffsetDelta = 23;
constexpr size_t kBaseTimestamp = 27;
constexpr size_t kMaxTimestamp = 35;
constexpr size_t kProducerId = 43;
constexpr size_t kProducerEpoch = 51;
constexpr size_t kBaseSequence = 53;
constexpr size_t kRecordCount = 57;
}  // namespace batch_field

namespace batch_attribute {
constexpr uint16_t kCodec = 0x07;
constexpr uint16_t kLogAppendTime = 0x08;
constexpr uint16_t kTransactional = 0x10;
constexpr uint16_t kControl = 0x20;
constexpr uint16_t kDeleteHorizon = 0x40;  ///< The base timestamp is when tombstones may go.
}  // namespace batch_attribute

constexpr size_t kBatchHeaderBytes = 61;
constexpr int8_t kBatchMagic = 2;

/// A view of the fixed fields of a record batch. It checks nothing.
class BatchHeader {
 public:
  explicit BatchHeader(Bytes batch) : data_(batch.data()) {
    MR_ASSERT(batch.size() >= kBatchHeaderBytes);
  }

  /// Of the whole batch. Garbage gives a value that is too small or too large, never negative.
  [[nodiscard]] size_t size() const {
    return batch_field::kLeaderEpoch + get<uint32_t>(batch_field::kLength);
  }
  [[nodiscard]] Offset base_offset() const { return {get<int64_t>(batch_field::kBaseOffset)}; }
  [[nodiscard]] Offset last_offset() const {
    return {static_cast<int64_t>(get<uint64_t>(batch_field::kBaseOffset) + last_offset_delta())};
  }
  [[nodiscard]] LeaderEpoch leader_epoch() const {
    return {get<int32_t>(batch_field::kLeaderEpoch)};
  }
  [[nodiscard]] int8_t magic() const { return get<int8_t>(batch_field::kMagic); }
  [[nodiscard]] uint32_t crc() const { return get<uint32_t>(batch_field::kCrc); }
  [[nodiscard]] uint16_t attributes() const { return get<uint16_t>(batch_field::kAttributes); }
  /// May be none of the enumerators.
  [[nodiscard]] Codec codec() const {
    return static_cast<Codec>(attributes() & batch_attribute::kCodec);
  }
  [[nodiscard]] bool has_log_append_time() const { return has(batch_attribute::kLogAppendTime); }
  [[nodiscard]] bool is_transactional() const { return has(batch_attribute::kTransactional); }
  [[nodiscard]] bool is_control() const { return has(batch_attribute::kControl); }
  [[nodiscard]] bool has_delete_horizon() const { return has(batch_attribute::kDeleteHorizon); }
  [[nodiscard]] int32_t last_offset_delta() const {
    return get<int32_t>(batch_field::kLastOffsetDelta);
  }
  [[nodiscard]] Timestamp base_timestamp() const {
    return {get<int64_t>(batch_field::kBaseTimestamp)};
  }
  [[nodiscard]] Timestamp max_timestamp() const {
    return {get<int64_t>(batch_field::kMaxTimestamp)};
  }
  [[nodiscard]] ProducerId producer_id() const { return {get<int64_t>(batch_field::kProducerId)}; }
  [[nodiscard]] int16_t producer_epoch() const { return get<int16_t>(batch_field::kProducerEpoch); }
  [[nodiscard]] int32_t base_sequence() const { return get<int32_t>(batch_field::kBaseSequence); }
  [[nodiscard]] int32_t record_count() const { return get<int32_t>(batch_field::kRecordCount); }

 private:
  [[nodiscard]] bool has(uint16_t flag) const { return (attributes() & flag) != 0; }

  template <class T>
  [[nodiscard]] T get(size_t field) const {
    return load_big_endian<T>(data_ + field);
  }

  const std::byte* data_;
};

/// The checksum that a whole batch should carry.
inline uint32_t batch_crc(Bytes batch) {
  return crc32c(batch.subspan(batch_field::kAttributes));
}

/// Sets the two fields that the log assigns. The checksum covers neither.
inline void stamp_batch(MutableBytes batch, Offset base_offset, LeaderEpoch epoch) {
  store_big_endian(batch.data() + batch_field::kBaseOffset, base_offset.value);
  store_big_endian(batch.data() + batch_field::kLeaderEpoch, epoch.value);
}

/// Makes `time` that of every record in a whole batch, and mends the checksum.
inline void stamp_append_time(MutableBytes batch, Timestamp time) {
  const uint16_t attributes = BatchHeader(batch).attributes() | batch_attribute::kLogAppendTime;
  store_big_endian(batch.data() + batch_field::kAttributes, attributes);
  store_big_endian(batch.data() + batch_field::kMaxTimestamp, time.value);
  store_big_endian(batch.data() + batch_field::kCrc, batch_crc(batch));
}

}  // namespace millrace
