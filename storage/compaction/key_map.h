#pragma once

#include <cstdint>
#include <span>

#include "core/io/shard_context.h"

namespace millrace {

/// The latest offset of each key, in a fixed amount of memory. Keys are known by a 128-bit hash
/// with a random seed: among a billion, two collide with a chance of one in 10^20.
class KeyMap {
 public:
  /// Takes as much as `keys_max` keys need, within `bytes_max`.
  static Task<KeyMap> make(ShardContext& shard, uint64_t keys_max, size_t bytes_max);

  /// False, with nothing changed, if the key is new and the map is full.
  bool put(Bytes key, Offset offset);

  /// kNoOffset for a key that was never put.
  [[nodiscard]] Offset latest(Bytes key) const;

 private:
  struct Hash {
    uint64_t high = 0;
    uint64_t low = 0;
  };
  struct Slot {
    Hash hash;
    Offset offset = kNoOffset;  ///< While it is free.
  };

  KeyMap(Buffer memory, size_t slots, uint64_t seed);

  [[nodiscard]] Hash hash_of(Bytes key) const;

  /// The slot that has the hash, or the free one where it belongs.
  [[nodiscard]] Slot& slot_for(Hash hash) const;

  Buffer memory_;
  std::span<Slot> slots_;
  size_t room_;
  uint64_t seed_;
};

}  // namespace millrace
