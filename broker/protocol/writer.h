#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "broker/protocol/types.h"
#include "core/base/bytes.h"

namespace millrace::protocol {

/// A place in Writer::bytes() where the sender must put in `size` bytes that it holds elsewhere.
struct Gap {
  size_t position = 0;
  size_t size = 0;
};

/// Builds frames, one after another. Meant for reuse, since clear() keeps its capacity.
class Writer {
 public:
  /// Brackets one frame. Its length prefix counts its gaps too.
  void begin_frame();
  void end_frame();

  void set_format(int16_t version, bool flexible) {
    version_ = version;
    flexible_ = flexible;
  }
  [[nodiscard]] int16_t version() const { return version_; }

  [[nodiscard]] Bytes bytes() const { return {storage_.data(), size_}; }
  /// In order: one for each Records that had external bytes.
  [[nodiscard]] std::span<const Gap> gaps() const { return gaps_; }
  [[nodiscard]] size_t capacity() const { return storage_.size(); }

  void clear() {
    size_ = 0;
    gaps_.clear();
  }

  template <std::signed_integral T>
  void write(T value) {
    store_big_endian(extend(sizeof(T)), value);
  }
  void write(std::same_as<bool> auto value) { write(static_cast<int8_t>(value)); }
  void write(KafkaError value) { write(static_cast<int16_t>(value)); }
  void write(Uuid value);
  /// Text beyond kStringBytesMax is left out.
  void write(std::string_view value);
  void write(const NullableString& value);
  void write(const Records& value);
  void write(Blob value) {
    write_length(static_cast<int32_t>(value.bytes.size()));
    append(as_bytes(value.bytes));
  }

  template <Structure T>
  void write(const T& value) {
    value.write(*this);
  }

  template <class T>
  void write(const Array<T>& array) {
    write_length(static_cast<int32_t>(array.size()));
    for (const T& element : array) {
      write(element);
    }
  }
  template <class T>
  void write(const NullableArray<T>& array) {
    if (array.null) {
      write_length(int32_t{-1});
    } else {
      write(static_cast<const Array<T>&>(array));
    }
  }

  /// Ends a structure with no tagged fields.
  void end_struct() {
    if (flexible_) {
      write(int8_t{0});
    }
  }

 private:
  std::byte* extend(size_t count) {
    if (count > storage_.size() - size_) [[unlikely]] {
      grow(count);
    }
    size_ += count;
    return storage_.data() + size_ - count;
  }

  /// `Fixed` is the length's type in the versions that are not flexible.
  template <class Fixed>
  void write_length(Fixed length) {
    if (flexible_) {
      write_varint(static_cast<uint32_t>(length) + 1);
    } else {
      write(length);
    }
  }

  void grow(size_t count);
  void write_varint(uint32_t value);
  void append(Bytes bytes);

  std::vector<std::byte> storage_;
  size_t size_ = 0;
  std::vector<Gap> gaps_;
  size_t frame_start_ = 0;
  size_t frame_gap_bytes_ = 0;
  int16_t version_ = 0;
  bool flexible_ = false;
};

}  // namespace millrace::protocol
