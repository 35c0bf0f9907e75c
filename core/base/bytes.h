#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace millrace {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;
constexpr size_t kGiB = 1024 * kMiB;

/// The unit of direct I/O, and the alignment of every pooled buffer.
constexpr size_t kBlockBytes = 4 * kKiB;

constexpr uint64_t block_floor(uint64_t position) {
  return position & ~uint64_t{kBlockBytes - 1};
}
constexpr uint64_t block_ceil(uint64_t position) {
  return block_floor(position + kBlockBytes - 1);
}

inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const std::byte*>(text.data()), text.size()};
}
inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// `into` must have room. With g++ 12, std::ranges::copy() moves constant bytes one at a time.
inline void copy_bytes(Bytes from, MutableBytes into) {
  if (!from.empty()) {
    std::memcpy(into.data(), from.data(), from.size());
  }
}

/// Converts between the host's byte order and big-endian, in either direction.
template <std::integral T>
constexpr T big_endian(T value) {
  if constexpr (std::endian::native == std::endian::big || sizeof(T) == 1) {
    return value;
  } else if constexpr (sizeof(T) == 2) {
    return static_cast<T>(__builtin_bswap16(static_cast<uint16_t>(value)));
  } else if constexpr (sizeof(T) == 4) {
    return static_cast<T>(__builtin_bswap32(static_cast<uint32_t>(value)));
  } else {
    return static_cast<T>(__builtin_bswap64(static_cast<uint64_t>(value)));
  }
}

template <std::integral T>
T load_big_endian(const std::byte* source) {
  T value;
  std::memcpy(&value, source, sizeof(T));
  return big_endian(value);
}

template <std::integral T>
void store_big_endian(std::byte* target, T value) {
  value = big_endian(value);
  std::memcpy(target, &value, sizeof(T));
}

}  // namespace millrace
