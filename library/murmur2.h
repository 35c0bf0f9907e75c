#pragma once

#include <cstdint>

#include "core/base/bytes.h"

namespace millrace::library {

/// MurmurHash2, with the seed that Kafka's Java client uses for keys.
constexpr uint32_t murmur2(Bytes key) {
  constexpr uint32_t kSeed = 0x9747b28c;
  constexpr uint32_t kFactor = 0x5bd1e995;
  const auto little_endian = [](Bytes bytes) {
    uint32_t word = 0;
    for (size_t index = 0; index < bytes.size(); ++index) {
      word |= std::to_integer<uint32_t>(bytes[index]) << (8 * index);
    }
    return word;
  };

  uint32_t hash = kSeed ^ static_cast<uint32_t>(key.size());
  for (; key.size() >= 4; key = key.subspan(4)) {
    const uint32_t word = little_endian(key.first(4)) * kFactor;
    hash = (hash * kFactor) ^ ((word ^ (word >> 24)) * kFactor);
  }
  if (!key.empty()) {
    hash = (hash ^ little_endian(key)) * kFactor;
  }
  hash = (hash ^ (hash >> 13)) * kFactor;
  return hash ^ (hash >> 15);
}

}  // namespace millrace::library
