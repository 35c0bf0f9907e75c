#include "tests/fuzz/input.h"

#include <algorithm>

#include "core/record/batch_header.h"

namespace millrace::fuzz {

Bytes Input::take(size_t count) {
  const Bytes taken = rest_.first(std::min(count, rest_.size()));
  rest_ = rest_.subspan(taken.size());
  return taken;
}

bool lies_within(Bytes part, Bytes whole) {
  return part.empty() ||
         (part.data() >= whole.data() && part.data() + part.size() <= whole.data() + whole.size());
}

ExactBytes sealed(std::string_view magic, uint16_t version, Bytes fields) {
  std::string file(magic);
  append_big_endian(file, version);
  file += as_text(fields);
  append_big_endian(file, crc32c(as_bytes(file)));
  return exact_copy(as_bytes(file));
}

void mend_batch(MutableBytes batch) {
  if (batch.size() >= kBatchHeaderBytes) {
    store_big_endian(&batch[batch_field::kLength],
                     static_cast<uint32_t>(batch.size() - batch_field::kLeaderEpoch));
    store_big_endian(&batch[batch_field::kCrc], batch_crc(batch));
  }
}

void append_framed(std::string& stream, Bytes message) {
  append_big_endian(stream, static_cast<uint32_t>(message.size()));
  stream += as_text(message);
}

sim::Simulation& shared_simulation() {
  static sim::Simulation simulation;
  return simulation;
}

}  // namespace millrace::fuzz
