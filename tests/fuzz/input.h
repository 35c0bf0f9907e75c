#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/binary.h"
#include "tests/sim/sim_runtime.h"

namespace millrace::fuzz {

/// On the heap and of the exact size, so that ASan sees a read past its end.
using ExactBytes = std::vector<std::byte>;

inline ExactBytes exact_copy(Bytes bytes) {
  return {bytes.begin(), bytes.end()};
}

/// Cuts up libFuzzer's bytes. Nothing fails: what is missing is zero, or empty.
class Input {
 public:
  explicit Input(Bytes bytes) : rest_(bytes) {}

  template <class T>
  T number() {
    return BinaryReader(take(sizeof(T))).get<T>();
  }
  uint8_t byte() { return number<uint8_t>(); }

  /// What follows a length of two bytes.
  ExactBytes piece() { return exact_copy(take(number<uint16_t>())); }
  Bytes rest() { return take(rest_.size()); }
  Bytes take(size_t count);

  [[nodiscard]] bool empty() const { return rest_.empty(); }

 private:
  Bytes rest_;
};

bool lies_within(Bytes part, Bytes whole);

/// `fields` as a BinaryWriter would frame them, so that they get past the checksum.
ExactBytes sealed(std::string_view magic, uint16_t version, Bytes fields);

/// Gives a record batch the right length and checksum, if it is long enough to have them.
void mend_batch(MutableBytes batch);

/// Appends `message` after a length of four bytes.
void append_framed(std::string& stream, Bytes message);

/// One for all inputs, since a new one would have to map its buffers again.
sim::Simulation& shared_simulation();

}  // namespace millrace::fuzz
