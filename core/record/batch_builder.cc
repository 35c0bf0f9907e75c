#include "core/record/batch_builder.h"

#include <algorithm>
#include <iterator>

#include "core/record/compressor.h"
#include "core/record/record_fields.h"

namespace millrace {
namespace {

int64_t field_size(BatchBuilder::Field field) {
  return field ? varint_size(std::ssize(*field)) + std::ssize(*field) : varint_size(-1);
}

}  // namespace

void BatchBuilder::add(const Record& record) {
  if (record_count_ == 0) {
    base_timestamp_ = record.timestamp;
  }
  max_timestamp_ = std::max(max_timestamp_, record.timestamp);
  const int64_t time_delta = delta_from(base_timestamp_.value, record.timestamp.value);

  int64_t length = 1 + varint_size(time_delta) + varint_size(record_count_) +
                   field_size(record.key) + field_size(record.value) +
                   varint_size(std::ssize(record.headers));
  for (const Header& header : record.headers) {
    length += field_size(header.key) + field_size(header.value);
  }

  put_varint(length);
  plain_.push_back(std::byte{0});  // A record has no attributes yet.
  put_varint(time_delta);
  put_varint(record_count_++);
  put_field(record.key);
  put_field(record.value);
  put_varint(std::ssize(record.headers));
  for (const Header& header : record.headers) {
    put_field(header.key);
    put_field(header.value);
  }
}

void BatchBuilder::set_producer(ProducerId id, int16_t epoch, int32_t base_sequence) {
  producer_id_ = id;
  producer_epoch_ = epoch;
  base_sequence_ = base_sequence;
}

MutableBytes BatchBuilder::finish(Codec codec) {
  MR_ASSERT(record_count_ > 0 && plain_.size() <= INT32_MAX);
  if (codec != Codec::kNone) {
    compressed_.resize(kBatchHeaderBytes);
    Compressor::create(codec)->add(Bytes(plain_).subspan(kBatchHeaderBytes), {}, compressed_);
  }
  const MutableBytes batch = codec == Codec::kNone ? plain_ : compressed_;
  fill_header(batch, codec);
  return batch;
}

void BatchBuilder::clear() {
  plain_.resize(kBatchHeaderBytes);
  record_count_ = 0;
  max_timestamp_ = kNoTimestamp;
  set_producer(kNoProducer, -1, -1);
}

void BatchBuilder::put_varint(int64_t value) {
  write_varint(value, std::back_inserter(plain_));
}

void BatchBuilder::put_field(Field field) {
  put_varint(field ? std::ssize(*field) : -1);
  if (field) {
    const Bytes bytes = as_bytes(*field);
    plain_.insert(plain_.end(), bytes.begin(), bytes.end());
  }
}

void BatchBuilder::fill_header(MutableBytes batch, Codec codec) const {
  const auto put = [&](size_t field, auto value) { store_big_endian(&batch[field], value); };
  stamp_batch(batch, Offset{0}, LeaderEpoch{-1});
  put(batch_field::kLength, static_cast<int32_t>(batch.size() - batch_field::kLeaderEpoch));
  put(batch_field::kMagic, kBatchMagic);
  put(batch_field::kAttributes, static_cast<uint16_t>(codec));
  put(batch_field::kLastOffsetDelta, record_count_ - 1);
  put(batch_field::kBaseTimestamp, base_timestamp_.value);
  put(batch_field::kMaxTimestamp, max_timestamp_.value);
  put(batch_field::kProducerId, producer_id_.value);
  put(batch_field::kProducerEpoch, producer_epoch_);
  put(batch_field::kBaseSequence, base_sequence_);
  put(batch_field::kRecordCount, record_count_);
  put(batch_field::kCrc, batch_crc(batch));
}

}  // namespace millrace
