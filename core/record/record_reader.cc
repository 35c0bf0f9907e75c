#include "core/record/record_reader.h"

#include <algorithm>

#include "core/record/record_fields.h"

namespace millrace {

Result<const RecordReader::Entry*> RecordReader::next(Bytes& piece) {
  if (!joining_) {
    RecordCursor cursor{piece.data(), piece.data() + piece.size()};
    if (std::optional<Bytes> body; cursor.take_nullable(body)) {
      piece = {cursor.at, cursor.end};
      return decode(body.value_or(Bytes{}));
    }
    joining_ = !piece.empty();
    held_.clear();
    held_body_bytes_ = 0;
  }
  return join(piece);
}

Result<void> RecordReader::finish() const {
  if (joining_) {
    return malformed("the batch ends in the middle of it");
  }
  if (count_ != header_.record_count()) {
    return make_error(ErrorCode::kInvalidRecord, "the batch claims {} records, and holds {}",
                      header_.record_count(), count_);
  }
  return {};
}

// Memory grows with the bytes that come, never with the length that is claimed.
Result<const RecordReader::Entry*> RecordReader::join(Bytes& piece) {
  while (held_body_bytes_ == 0) {
    if (piece.empty()) {
      return nullptr;
    }
    held_.push_back(piece.front());
    piece = piece.subspan(1);
    uint64_t bits = 0;
    if (RecordCursor{held_.data(), held_.data() + held_.size()}.read(bits) && unzigzag(bits) > 0) {
      held_body_bytes_ = static_cast<size_t>(unzigzag(bits));
      held_.clear();
    } else if (held_.size() == kVarintBytesMax || held_.back() < std::byte{0x80}) {
      return malformed("its length is not a positive number");
    }
  }
  const Bytes part = piece.first(std::min(piece.size(), held_body_bytes_ - held_.size()));
  held_.insert(held_.end(), part.begin(), part.end());
  piece = piece.subspan(part.size());
  joining_ = held_.size() < held_body_bytes_;
  return joining_ ? nullptr : decode(held_);
}

Result<const RecordReader::Entry*> RecordReader::decode(Bytes body) {
  StoredRecord& record = entry_.record;
  RecordCursor cursor{body.data(), body.data() + body.size()};
  uint64_t time_bits = 0;
  uint64_t offset_bits = 0;
  bool sound = cursor.skip(zigzag(1)) && cursor.read<kVarlongBytesMax>(time_bits);
  entry_.encoded_after_time = {cursor.at, cursor.end};
  sound = sound && cursor.read(offset_bits) && cursor.take_nullable(record.key) &&
          cursor.take_nullable(record.value);
  record.headers = {cursor.at, cursor.end};
  if (!sound || !cursor.skip_headers() || cursor.at != cursor.end) {
    return malformed("its fields do not fit its length");
  }

  const int64_t offset_delta = unzigzag(offset_bits);
  if (offset_delta <= offset_delta_ || offset_delta > header_.last_offset_delta()) {
    return malformed("its offset is out of order, or outside the batch");
  }
  offset_delta_ = offset_delta;
  record.offset = {add_delta(header_.base_offset().value, offset_delta)};
  record.timestamp =
      header_.has_log_append_time()
          ? header_.max_timestamp()
          : Timestamp{add_delta(header_.base_timestamp().value, unzigzag(time_bits))};
  ++count_;
  return &entry_;
}

Error RecordReader::malformed(std::string_view cause) const {
  return make_error(ErrorCode::kInvalidRecord, "record {} of the batch is malformed: {}", count_,
                    cause);
}

}  // namespace millrace
