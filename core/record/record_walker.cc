#include "core/record/record_walker.h"

#include <algorithm>
#include <utility>

#include "core/record/record_fields.h"

namespace millrace {
namespace {

constexpr int64_t kNull = -1;

}  // namespace

inline void RecordWalker::count_record(RecordSummary& summary, int64_t time_delta,
                                       int64_t offset_delta) const {
  const Timestamp time{add_delta(base_time_.value, time_delta)};
  if (time.value >= wanted_.timestamp.value && offset_delta >= wanted_.offset.value &&
      summary.match.offset == kNoOffset) [[unlikely]] {
    summary.match = {Offset{offset_delta}, time};
  }
  if (time != kNoTimestamp) {
    summary.earliest.value = std::min(summary.earliest.value, time.value);
  }
  summary.latest.value = std::max(summary.latest.value, time.value);
  summary.consecutive &= offset_delta == summary.count;
  ++summary.count;
}

Result<void> RecordWalker::feed(Bytes piece) {
  while (!piece.empty()) {
    if (skip_ > 0) {
      const int64_t skipped = std::min(skip_, std::ssize(piece));
      skip_ -= skipped;
      piece = piece.subspan(skipped);
      continue;
    }
    if (between_records()) {
      piece = keys_required_ ? take_whole_records<true>(piece) : take_whole_records<false>(piece);
      if (piece.empty()) {
        break;
      }
    }
    if (!take_byte(static_cast<uint8_t>(piece.front()))) {
      return refusal();
    }
    piece = piece.subspan(1);
  }
  return {};
}

Result<void> RecordWalker::finish() const {
  if (!between_records()) {
    return make_error(ErrorCode::kInvalidRecord, "the batch ends in the middle of a record");
  }
  return {};
}

Error RecordWalker::refusal() const {
  return make_error(ErrorCode::kInvalidRecord, "record {} of the batch {}", summary_.count,
                    key_missing_ ? "has no key; a compacted topic needs one in every record"
                                 : "is malformed: its fields do not fit its length");
}

// The hot path. It stops before a record that is cut or unfit, and leaves it to take_byte().
template <bool KeysRequired>
Bytes RecordWalker::take_whole_records(Bytes piece) {
  RecordSummary summary = summary_;  // A local stays in registers; a member might alias the bytes.
  const std::byte* next = piece.data();
  const std::byte* const end = next + piece.size();
  while (true) {
    RecordCursor cursor{next, end};
    uint64_t length_bits = 0;
    if (!cursor.read(length_bits) || length_bits == 0) {
      break;
    }
    const std::byte* const attributes = cursor.at;
    if (!cursor.skip(length_bits)) {
      break;
    }
    cursor = {attributes + 1, cursor.at};

    uint64_t time_bits = 0;
    uint64_t offset_bits = 0;
    const bool sound = cursor.read<kVarlongBytesMax>(time_bits) && cursor.read(offset_bits) &&
                       (KeysRequired ? cursor.skip_non_null() : cursor.skip_nullable()) &&
                       cursor.skip_nullable() && cursor.skip_headers() && cursor.at == cursor.end;
    if (!sound) [[unlikely]] {
      break;
    }
    count_record(summary, unzigzag(time_bits), unzigzag(offset_bits));
    next = cursor.end;
  }
  summary_ = summary;
  return {next, end};
}

bool RecordWalker::take_byte(uint8_t byte) {
  if (field_ != Field::kLength && --record_left_ < 0) {
    return false;
  }
  varint_bits_ |= (uint64_t{byte} & 0x7f) << (7 * varint_bytes_);
  if (byte >= 0x80 && field_ != Field::kAttributes) {
    return ++varint_bytes_ < (field_ == Field::kTimeDelta ? kVarlongBytesMax : kVarintBytesMax);
  }
  varint_bytes_ = 0;
  return take_field(unzigzag(std::exchange(varint_bits_, 0)));
}

bool RecordWalker::take_field(int64_t value) {
  switch (field_) {
    case Field::kLength:
      record_left_ = value;
      return value > 0 && value <= INT32_MAX && skip_then(0, Field::kAttributes);
    case Field::kAttributes:
      return skip_then(0, Field::kTimeDelta);
    case Field::kTimeDelta:
      time_delta_ = value;
      return skip_then(0, Field::kOffsetDelta);
    case Field::kOffsetDelta:
      offset_delta_ = value;
      return skip_then(0, Field::kKeyLength);
    case Field::kKeyLength:
      key_missing_ = keys_required_ && value == kNull;
      return !key_missing_ && skip_then(value, Field::kValueLength);
    case Field::kValueLength:
      return skip_then(value, Field::kHeaderCount);
    case Field::kHeaderCount:
      headers_left_ = value;
      return value >= 0 && next_header();
    case Field::kHeaderKeyLength:
      return value != kNull && skip_then(value, Field::kHeaderValueLength);
    case Field::kHeaderValueLength:
      return skip_then(value, Field::kHeaderKeyLength) && next_header();
  }
  return false;
}

bool RecordWalker::skip_then(int64_t length, Field next) {
  skip_ = std::max<int64_t>(length, 0);
  record_left_ -= skip_;
  field_ = next;
  return length >= kNull && record_left_ >= 0;
}

bool RecordWalker::next_header() {
  if (headers_left_-- > 0) {
    field_ = Field::kHeaderKeyLength;
    return true;
  }
  if (record_left_ != 0) {
    return false;
  }
  field_ = Field::kLength;
  count_record(summary_, time_delta_, offset_delta_);
  return true;
}

}  // namespace millrace
