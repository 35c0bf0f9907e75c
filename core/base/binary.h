#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/base/bytes.h"
#include "core/base/crc32c.h"
#include "core/base/result.h"

namespace millrace {

/// Adds an integer or an enumerator to `bytes`.
template <class T>
void append_big_endian(std::string& bytes, T value) {
  if constexpr (std::is_enum_v<T>) {
    append_big_endian(bytes, static_cast<std::underlying_type_t<T>>(value));
  } else {
    value = big_endian(value);
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
  }
}

/// Builds a small file of our own: a magic, a version, big-endian fields and a closing CRC-32C.
class BinaryWriter {
 public:
  BinaryWriter(std::string_view magic, uint16_t version) : bytes_(magic) { put(version); }

  template <class... Fields>
  void put(Fields... fields) {
    (append_big_endian(bytes_, fields), ...);
  }

  void put_text(std::string_view text) {
    put(static_cast<uint32_t>(text.size()));
    bytes_ += text;
  }

  [[nodiscard]] std::string finish() && {
    put(crc32c(as_bytes(bytes_)));
    return std::move(bytes_);
  }

 private:
  std::string bytes_;
};

/// Reads what BinaryWriter wrote. Past the end it yields zeros, and ok() turns false for good.
class BinaryReader {
 public:
  /// kCorrupt for a wrong magic or checksum; kUnsupported for a version other than `version`.
  static Result<BinaryReader> open(std::string_view file, std::string_view magic,
                                   uint16_t version) {
    constexpr size_t kCrcBytes = sizeof(uint32_t);
    if (!file.starts_with(magic) || file.size() < magic.size() + kCrcBytes) {
      return make_error(ErrorCode::kCorrupt, "it does not start with \"{}\"", magic);
    }
    const Bytes covered = as_bytes(file).first(file.size() - kCrcBytes);
    if (crc32c(covered) != load_big_endian<uint32_t>(covered.data() + covered.size())) {
      return make_error(ErrorCode::kCorrupt, "its checksum does not match");
    }
    BinaryReader reader(covered.subspan(magic.size()));
    if (const auto found = reader.get<uint16_t>(); found != version) {
      return make_error(ErrorCode::kUnsupported,
                        "it has format version {}, and this release reads version {}", found,
                        version);
    }
    return reader;
  }

  /// For bare fields.
  explicit BinaryReader(Bytes fields) : rest_(fields) {}

  template <class T>
  T get() {
    if constexpr (std::is_enum_v<T>) {
      return static_cast<T>(get<std::underlying_type_t<T>>());
    } else {
      const Bytes field = take(sizeof(T));
      return ok_ ? load_big_endian<T>(field.data()) : T{};
    }
  }

  template <class... Fields>
  void get_each(Fields&... fields) {
    ((fields = get<Fields>()), ...);
  }

  std::string_view get_text() { return as_text(take(get<uint32_t>())); }

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  Bytes take(size_t count) {
    ok_ = ok_ && count <= rest_.size();
    const Bytes field = ok_ ? rest_.first(count) : Bytes{};
    rest_ = ok_ ? rest_.subspan(count) : Bytes{};
    return field;
  }

 private:
  Bytes rest_;
  bool ok_ = true;
};

/// Both are for a struct whose `fields()` hands its members to a function.
template <class Part>
void put_part(std::string& message, Part part) {
  part.fields([&](auto... fields) { (append_big_endian(message, fields), ...); });
}

template <class Part>
Part get_part(BinaryReader& message) {
  Part part;
  part.fields([&](auto&... fields) { message.get_each(fields...); });
  return part;
}

}  // namespace millrace
