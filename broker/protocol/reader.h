#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#include "broker/protocol/types.h"
#include "core/base/bytes.h"
#include "core/base/result.h"

namespace millrace::protocol {

/// The most array elements, at all depths together, that one request may have.
constexpr size_t kRequestElementsMax = 250'000;

/// Takes fields off the front of a frame, without copying. After the first fault it yields only
/// zeros and empty values, so callers look at status() once, at the end.
///
/// An array grows by one element for each that has really been read, never by its stated count.
class Reader {
 public:
  explicit Reader(MutableBytes frame, size_t elements_max = kRequestElementsMax)
      : rest_(frame), elements_left_(elements_max) {}

  void set_format(int16_t version, bool flexible) {
    version_ = version;
    flexible_ = flexible;
  }
  [[nodiscard]] int16_t version() const { return version_; }

  /// kCorrupt, naming the first fault.
  [[nodiscard]] Result<void> status() const;
  [[nodiscard]] size_t remaining() const { return rest_.size(); }
  /// How many elements had to be made because the message had none to reuse.
  [[nodiscard]] size_t elements_made() const { return elements_made_; }

  template <std::signed_integral T>
  void read(T& value) {
    const Bytes field = take(sizeof(T));
    value = field.empty() ? T{} : load_big_endian<T>(field.data());
  }
  void read(bool& value);
  void read(KafkaError& value);
  void read(Uuid& value);
  void read(std::string_view& value);
  void read(NullableString& value);
  void read(Records& value);
  void read(Blob& value) {
    Records records;
    read(records);
    value = {as_text(records.bytes)};
  }

  template <Structure T>
  void read(T& value) {
    value.read(*this);
  }

  /// Both append to `array`.
  template <class T>
  void read(Array<T>& array) {
    read_elements(array, read_count(false));
  }
  template <class T>
  void read(NullableArray<T>& array) {
    const int64_t count = read_count(true);
    array.null = count == kNull;
    read_elements(array, count);
  }

  /// Skips the tagged fields that end a structure in a flexible version.
  void end_struct();

 private:
  static constexpr int64_t kNull = -1;

  template <class T>
  void read_elements(Array<T>& array, int64_t count) {
    const size_t capacity = array.capacity();
    for (; count > 0 && fault_ == nullptr; --count) {
      read(array.add());
    }
    elements_made_ += array.capacity() - capacity;
  }

  MutableBytes take(size_t count) {
    if (count > rest_.size()) [[unlikely]] {
      fail("it ends in the middle of a field");
      return {};
    }
    const MutableBytes field = rest_.first(count);
    rest_ = rest_.subspan(count);
    return field;
  }

  /// kNull or more. `Fixed` is the length's type in the versions that are not flexible.
  template <class Fixed>
  int64_t read_length();
  int64_t read_count(bool nullable);
  uint32_t read_varint();
  void fail(const char* fault);

  MutableBytes rest_;
  size_t elements_left_;
  size_t elements_made_ = 0;
  const char* fault_ = nullptr;
  int16_t version_ = 0;
  bool flexible_ = false;
};

}  // namespace millrace::protocol
