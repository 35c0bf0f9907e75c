#include "storage/compaction/key_map.h"

#include <xxhash.h>

#include <algorithm>
#include <memory>

namespace millrace {
namespace {

// Probes are linear, and get long in a fuller table.
constexpr size_t kSlotsPerFourKeys = 5;
constexpr size_t kSlotsClearedPerTurn = 8192;

}  // namespace

KeyMap::KeyMap(Buffer memory, size_t slots, uint64_t seed)
    : memory_(std::move(memory)),
      slots_(reinterpret_cast<Slot*>(memory_.data()), slots),
      room_(slots * 4 / kSlotsPerFourKeys),
      seed_(seed) {}

Task<KeyMap> KeyMap::make(ShardContext& shard, uint64_t keys_max, size_t bytes_max) {
  const size_t slots_max = std::max(bytes_max / sizeof(Slot), kSlotsPerFourKeys);
  const size_t slots =
      std::min(slots_max, (std::min(keys_max, slots_max) / 4 + 1) * kSlotsPerFourKeys);
  KeyMap map(shard.buffers.allocate(slots * sizeof(Slot)), slots, shard.random.next());
  for (size_t cleared = 0; cleared < slots; cleared += kSlotsClearedPerTurn) {
    std::uninitialized_fill_n(&map.slots_[cleared], std::min(kSlotsClearedPerTurn, slots - cleared),
                              Slot{});
    co_await shard.scheduler.yield();
  }
  co_return map;
}

bool KeyMap::put(Bytes key, Offset offset) {
  const Hash hash = hash_of(key);
  Slot& slot = slot_for(hash);
  if (slot.offset == kNoOffset) {
    if (room_ == 0) {
      return false;
    }
    --room_;
  }
  slot = {hash, offset};
  return true;
}

Offset KeyMap::latest(Bytes key) const {
  return slot_for(hash_of(key)).offset;
}

KeyMap::Hash KeyMap::hash_of(Bytes key) const {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(key.data(), key.size(), seed_);
  return {hash.high64, hash.low64};
}

KeyMap::Slot& KeyMap::slot_for(Hash hash) const {
  for (size_t place = hash.low % slots_.size();;
       place = place + 1 == slots_.size() ? 0 : place + 1) {
    Slot& slot = slots_[place];
    if (slot.offset == kNoOffset || (slot.hash.high == hash.high && slot.hash.low == hash.low)) {
      return slot;
    }
  }
}

}  // namespace millrace
