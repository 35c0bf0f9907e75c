#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "core/base/bytes.h"
#include "core/base/crc32c.h"
#include "core/base/result.h"

namespace millrace {

/// Builds a small file of our own: a magic, a version, big-endian fields and a closing CRC-32C.
class BinaryWriter {
 public:
  BinaryWriter(std::string_view magic, uint16_t version) : bytes_(magic) { put(version); }

  template <std::integral T>
  void put(T value) {
    value = big_endian(value);
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));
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

  template <std::integral T>
  T get() {
    const Bytes field = take(sizeof(T));
    return ok_ ? load_big_endian<T>(field.data()) : T{};
  }

  std::string_view get_text() { return as_text(take(get<uint32_t>())); }

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

 private:
  explicit BinaryReader(Bytes fields) : rest_(fields) {}

  Bytes take(size_t count) {
    ok_ = ok_ && count <= rest_.size();
    const Bytes field = ok_ ? rest_.first(count) : Bytes{};
    rest_ = ok_ ? rest_.subspan(count) : Bytes{};
    return field;
  }

  Bytes rest_;
  bool ok_ = true;
};

}  // namespace millrace
