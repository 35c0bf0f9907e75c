#include "tests/engine/front.h"

#include "core/record/batch_builder.h"
#include "core/runtime/gate.h"
#include "tests/sim/sim_file.h"

namespace millrace {
namespace {

Fetched copy_out(const Read& item) {
  Fetched fetched{.error = item.error, .high_watermark = item.high_watermark, .next = item.next};
  for (const Extent& extent : item.extents) {
    if (extent.file) {
      const auto& file = static_cast<const sim::SimFile&>(*extent.file);
      fetched.bytes += file.splice(extent.position, extent.size);
      fetched.bytes_from_files += extent.size;
    } else {
      MR_ASSERT(extent.memory.size() == extent.size);
      fetched.bytes += as_text(extent.memory.bytes());
    }
  }
  MR_ASSERT(fetched.bytes.size() == item.bytes);
  return fetched;
}

Task<> hurry_after(Scheduler& scheduler, Duration pause, Reads& reads) {
  co_await scheduler.sleep_for(pause);
  reads.hurry();
}

}  // namespace

std::string make_batch(sim::SeededRandom& random, const BatchShape& shape) {
  BatchBuilder builder;
  for (int32_t record = 0; record < shape.records; ++record) {
    builder.add({.key = shape.key,
                 .value = random.bytes(shape.value_bytes),
                 .timestamp = {shape.time.value + 10 * record}});
  }
  if (shape.producer != kNoProducer) {
    builder.set_producer(shape.producer, shape.epoch, shape.sequence);
  }
  return std::string(as_text(builder.finish(shape.codec)));
}

std::vector<std::string> split_batches(std::string_view bytes) {
  std::vector<std::string> batches;
  while (!bytes.empty()) {
    const bool has_header = bytes.size() >= kBatchHeaderBytes;
    batches.emplace_back(
        bytes.substr(0, has_header ? BatchHeader(as_bytes(bytes)).size() : SIZE_MAX));
    bytes.remove_prefix(batches.back().size());
  }
  return batches;
}

Task<std::unique_ptr<Appends>> Front::submit(std::vector<Write> writes) const {
  size_t total = 0;
  for (const Write& write : writes) {
    total += write.batch.size();
  }
  auto appends = std::make_unique<Appends>(shard.scheduler);
  appends->payload = shard.buffers.allocate(total);
  appends->acks = acks;
  appends->deadline = deadline;
  MutableBytes room = appends->payload.bytes();
  for (const Write& write : writes) {
    std::memcpy(room.data(), write.batch.data(), write.batch.size());
    appends->items.emplace_back(*write.topic, PartitionIndex{write.partition},
                                room.first(write.batch.size()));
    room = room.subspan(write.batch.size());
  }
  co_await port.submit(*appends);
  co_return appends;
}

Task<std::vector<Result<Offset>>> Front::finish(std::unique_ptr<Appends> appends) {
  co_await appends->finished();
  std::vector<Result<Offset>> outcomes;
  for (const Append& item : appends->items) {
    outcomes.push_back(item.error ? Result<Offset>(*item.error) : item.base_offset);
  }
  appends.reset();  // Here, since its payload is this shard's.
  co_return outcomes;
}

Task<std::vector<Result<Offset>>> Front::append(std::vector<Write> writes) const {
  auto appends = co_await submit(std::move(writes));
  co_return co_await finish(std::move(appends));
}

Task<std::vector<Fetched>> Front::read(Fetch fetch) const {
  Reads reads(shard.scheduler);
  for (const Fetch::Item& item : fetch.items) {
    const PartitionIndex index{item.partition};
    reads.items.emplace_back(*item.topic, index, item.offset, item.bytes_max).until = item.until;
    reads.items.back().deferrable = item.deferrable;
  }
  reads.bytes_max = fetch.bytes_max;
  reads.bytes_min = fetch.bytes_min;
  reads.deadline = shard.clock.now() + fetch.wait;
  Gate helpers(shard.scheduler);
  if (fetch.hurry_after) {
    helpers.spawn(hurry_after(shard.scheduler, *fetch.hurry_after, reads));
  }
  co_await port.read(reads);
  co_await shard.scheduler.sleep_for(fetch.loan);
  std::vector<Fetched> results;
  results.reserve(reads.items.size());
  for (const Read& item : reads.items) {
    results.push_back(copy_out(item));
  }
  co_await port.release(reads);
  co_await helpers.drain();
  co_return results;
}

}  // namespace millrace
