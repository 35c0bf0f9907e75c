#pragma once

// What the generated messages are made of. A message owns no text and no records: its fields point
// into the frame that it was read from, or into whatever its author keeps alive until it is
// written. Its clear() restores the defaults and keeps the capacity of its arrays.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "broker/protocol/kafka_error.h"
#include "core/base/bytes.h"
#include "core/base/uuid.h"

namespace millrace::protocol {

class Reader;
class Writer;

/// A request type, and the versions of it that the schema describes.
struct Api {
  std::string_view name;
  int16_t key;
  int16_t min_version;
  int16_t max_version;
  int16_t first_flexible_version;  ///< From here on lengths are varints and structures have tags.

  [[nodiscard]] constexpr bool has(int16_t version) const {
    return version >= min_version && version <= max_version;
  }
  [[nodiscard]] constexpr bool flexible(int16_t version) const {
    return version >= first_flexible_version;
  }
};

constexpr size_t kStringBytesMax = INT16_MAX;

using NullableString = std::optional<std::string_view>;

/// Bytes that mean nothing to the protocol. Null is read as empty.
struct Blob {
  std::string_view bytes;
};

/// Record batches. Null is read as empty, and never written.
struct Records {
  MutableBytes bytes;
  /// For writing only: this many more follow `bytes`, and the Writer leaves a Gap for them.
  size_t external_bytes = 0;
};

template <class T>
concept Structure = requires(T value, Reader& reader) { value.read(reader); };

/// A vector whose elements outlive clear(), so that the arrays inside them keep their capacity.
template <class T>
class Array {
 public:
  /// Appends an element that has its default values. References to the others may dangle then.
  T& add() {
    if (size_ == slots_.size()) {
      slots_.emplace_back();
    } else if constexpr (Structure<T>) {
      slots_[size_].clear();
    } else {
      slots_[size_] = T{};
    }
    return slots_[size_++];
  }

  void clear() { size_ = 0; }

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  /// How many elements it can hold without making a new one.
  [[nodiscard]] size_t capacity() const { return slots_.size(); }

  T& operator[](size_t index) { return slots_[index]; }
  const T& operator[](size_t index) const { return slots_[index]; }
  T* begin() { return slots_.data(); }
  T* end() { return slots_.data() + size_; }
  const T* begin() const { return slots_.data(); }
  const T* end() const { return slots_.data() + size_; }

 private:
  std::vector<T> slots_;
  size_t size_ = 0;
};

/// Empty at first, not null.
template <class T>
struct NullableArray : Array<T> {
  bool null = false;  ///< If set, the elements are not written.

  void clear() {
    Array<T>::clear();
    null = false;
  }
};

}  // namespace millrace::protocol
