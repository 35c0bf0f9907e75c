#include "broker/protocol/reader.h"

namespace millrace::protocol {

Result<void> Reader::status() const {
  if (fault_ != nullptr) {
    return Error{ErrorCode::kCorrupt, fault_};
  }
  return {};
}

void Reader::fail(const char* fault) {
  if (fault_ == nullptr) {
    fault_ = fault;
  }
  rest_ = {};
}

uint32_t Reader::read_varint() {
  uint64_t value = 0;
  for (int shift = 0; shift < 32; shift += 7) {
    int8_t digit = 0;
    read(digit);
    value |= static_cast<uint64_t>(digit & 0x7f) << shift;
    if (digit >= 0 && value <= UINT32_MAX) {
      return static_cast<uint32_t>(value);
    }
  }
  fail("a varint does not fit in 32 bits");
  return 0;
}

template <class Fixed>
int64_t Reader::read_length() {
  if (flexible_) {
    return int64_t{read_varint()} - 1;
  }
  Fixed length = 0;
  read(length);
  if (length < kNull) {
    fail("a length is negative");
    return 0;
  }
  return length;
}

int64_t Reader::read_count(bool nullable) {
  const int64_t count = read_length<int32_t>();
  if (count == kNull) {
    if (!nullable) {
      fail("a required array is null");
    }
  } else if (static_cast<size_t>(count) > rest_.size()) {
    fail("an array counts more elements than there are bytes left");
  } else if (static_cast<size_t>(count) > elements_left_) {
    fail("its arrays have more elements than one request may; split it");
  } else {
    elements_left_ -= count;
  }
  return count;
}

void Reader::read(bool& value) {
  int8_t byte = 0;
  read(byte);
  value = byte != 0;
}

void Reader::read(KafkaError& value) {
  int16_t code = 0;
  read(code);
  value = KafkaError{code};
}

void Reader::read(Uuid& value) {
  int64_t high = 0;
  int64_t low = 0;
  read(high);
  read(low);
  value = {.high = static_cast<uint64_t>(high), .low = static_cast<uint64_t>(low)};
}

void Reader::read(NullableString& value) {
  const int64_t length = read_length<int16_t>();
  if (length > int64_t{kStringBytesMax}) {
    fail("a string is longer than 32767 bytes");
  }
  value = length == kNull ? NullableString() : as_text(take(length));
}

void Reader::read(std::string_view& value) {
  NullableString text;
  read(text);
  if (!text) {
    fail("a required string is null");
  }
  value = text.value_or("");
}

void Reader::read(Records& value) {
  const int64_t length = read_length<int32_t>();
  value = {.bytes = take(length == kNull ? 0 : length)};
}

void Reader::end_struct() {
  if (!flexible_) {
    return;
  }
  for (uint32_t tags = read_varint(); tags > 0 && fault_ == nullptr; --tags) {
    read_varint();
    take(read_varint());
  }
}

}  // namespace millrace::protocol
