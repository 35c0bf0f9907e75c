#include "bench/load/sample_batch.h"

#include "core/record/batch_builder.h"

namespace millrace::bench {
namespace {

/// The time ends the last record's value, which only a header count of zero follows.
constexpr size_t kTimeBeforeBatchEnd = sizeof(int64_t) + 1;

}  // namespace

std::vector<std::byte> random_batch(const Workload& workload, Timestamp timestamp,
                                    std::mt19937_64& random) {
  std::vector<uint64_t> words(workload.record_bytes / sizeof(uint64_t) + 1);
  const Bytes value = std::as_bytes(std::span(words)).first(workload.record_bytes);
  BatchBuilder builder;
  for (size_t record = 0; record < workload.records_per_batch(); ++record) {
    std::ranges::generate(words, std::ref(random));
    builder.add({.value = as_text(value), .timestamp = timestamp});
  }
  const Bytes batch = builder.finish(workload.codec);
  return {batch.begin(), batch.end()};
}

void stamp_sent_at(MutableBytes batch, Instant time) {
  store_big_endian<int64_t>(batch.last(kTimeBeforeBatchEnd).data(),
                            time.time_since_epoch().count());
  store_big_endian(&batch[batch_field::kCrc], batch_crc(batch));
}

Instant sent_at(Bytes batch) {
  return sent_at_of_value(batch.first(batch.size() - 1));
}

Instant sent_at_of_value(Bytes value) {
  return Instant(Duration(load_big_endian<int64_t>(value.last(sizeof(int64_t)).data())));
}

}  // namespace millrace::bench
