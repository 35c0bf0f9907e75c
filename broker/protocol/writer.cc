#include "broker/protocol/writer.h"

#include <algorithm>

#include "core/base/assert.h"

namespace millrace::protocol {

void Writer::begin_frame() {
  frame_start_ = size_;
  frame_gap_bytes_ = 0;
  write(int32_t{0});
}

void Writer::end_frame() {
  const size_t length = size_ - frame_start_ - sizeof(int32_t) + frame_gap_bytes_;
  MR_ASSERT(length <= INT32_MAX);
  store_big_endian(storage_.data() + frame_start_, static_cast<int32_t>(length));
}

void Writer::write(Uuid value) {
  write(static_cast<int64_t>(value.high));
  write(static_cast<int64_t>(value.low));
}

void Writer::write(std::string_view value) {
  value = value.substr(0, kStringBytesMax);
  write_length(static_cast<int16_t>(value.size()));
  append(as_bytes(value));
}

void Writer::write(const NullableString& value) {
  if (value) {
    write(*value);
  } else {
    write_length(int16_t{-1});
  }
}

void Writer::write(const Records& value) {
  write_length(static_cast<int32_t>(value.bytes.size() + value.external_bytes));
  append(value.bytes);
  if (value.external_bytes > 0) {
    gaps_.push_back({.position = size_, .size = value.external_bytes});
    frame_gap_bytes_ += value.external_bytes;
  }
}

void Writer::grow(size_t count) {
  constexpr size_t kFirstCapacity = 128;
  storage_.resize(std::max({kFirstCapacity, 2 * storage_.size(), size_ + count}));
}

void Writer::write_varint(uint32_t value) {
  for (; value >= 0x80; value >>= 7) {
    *extend(1) = static_cast<std::byte>(value | 0x80);
  }
  *extend(1) = static_cast<std::byte>(value);
}

void Writer::append(Bytes bytes) {
  std::copy(bytes.begin(), bytes.end(), extend(bytes.size()));
}

}  // namespace millrace::protocol
