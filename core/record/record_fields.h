#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/base/bytes.h"

// How the numbers and fields inside a record are encoded.

namespace millrace {

constexpr int kVarintBytesMax = 5;
constexpr int kVarlongBytesMax = 10;
constexpr uint64_t kNullLengthBits = 1;

constexpr uint64_t zigzag(int64_t value) {
  return (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
}

constexpr int64_t unzigzag(uint64_t bits) {
  return static_cast<int64_t>((bits >> 1) ^ -(bits & 1));
}

/// These two wrap, as they will in a consumer.
constexpr int64_t add_delta(int64_t base, int64_t delta) {
  return static_cast<int64_t>(static_cast<uint64_t>(base) + static_cast<uint64_t>(delta));
}
constexpr int64_t delta_from(int64_t base, int64_t value) {
  return static_cast<int64_t>(static_cast<uint64_t>(value) - static_cast<uint64_t>(base));
}

constexpr int64_t varint_size(int64_t value) {
  return static_cast<int64_t>(std::bit_width(zigzag(value) | 1) + 6) / 7;
}

/// Returns where it stopped.
template <class Output>
Output write_varint(int64_t value, Output output) {
  uint64_t bits = zigzag(value);
  for (; bits >= 0x80; bits >>= 7) {
    *output++ = static_cast<std::byte>(bits | 0x80);
  }
  *output++ = static_cast<std::byte>(bits);
  return output;
}

/// Reads from memory that may end too soon. Every method returns false if it cannot. Numbers stay
/// in zigzag form, where an odd one is negative and an even one is twice its value.
struct RecordCursor {
  const std::byte* at;
  const std::byte* end;

  template <int BytesMax = kVarintBytesMax>
  [[gnu::always_inline]] bool read(uint64_t& bits) {
    if (at == end) [[unlikely]] {
      return false;
    }
    uint64_t byte = bits = static_cast<uint64_t>(*at++);
#pragma GCC unroll 10
    for (int index = 1; index < BytesMax; ++index) {
      if (byte < 0x80) {
        return true;
      }
      if (at == end) [[unlikely]] {
        return false;
      }
      byte = static_cast<uint64_t>(*at++);
      bits += (byte - 1) << (7 * index);  // The 1 cancels the top bit of the byte before.
    }
    return byte < 0x80;
  }

  [[gnu::always_inline]] bool skip(uint64_t length_bits) {
    // The rotation halves an even number, and makes an odd one huge.
    const uint64_t length = std::rotr(length_bits, 1);
    if (length > static_cast<uint64_t>(end - at)) [[unlikely]] {
      return false;
    }
    at += length;
    return true;
  }

  [[gnu::always_inline]] bool skip_non_null() {
    uint64_t bits = 0;
    return read(bits) && skip(bits);
  }

  [[gnu::always_inline]] bool skip_nullable() {
    uint64_t bits = 0;
    return read(bits) && (bits == kNullLengthBits || skip(bits));
  }

  bool take_nullable(std::optional<Bytes>& field) {
    uint64_t bits = 0;
    if (!read(bits)) {
      return false;
    }
    field.reset();
    if (const std::byte* const start = at; skip(bits)) {
      field.emplace(start, at);
    }
    return field || bits == kNullLengthBits;
  }

  [[gnu::always_inline]] bool skip_headers() {
    uint64_t count_bits = 0;
    if (!read(count_bits)) [[unlikely]] {
      return false;
    }
    while (count_bits >= 2 && skip_non_null() && skip_nullable()) {
      count_bits -= 2;
    }
    return count_bits == 0;
  }
};

}  // namespace millrace
