#include <benchmark/benchmark.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "core/io/uring/uring_runtime.h"
#include "core/record/batch_builder.h"
#include "storage/journal/journal.h"
#include "storage/segment/segment_index.h"

namespace millrace {
namespace {

using StoreBenchmark = Task<Result<void>> (*)(benchmark::State& state, SegmentContext& context);

Task<Result<void>> run_in_store(benchmark::State& state, StoreBenchmark body, ShardContext& shard,
                                std::string directory) {
  StoreOptions options = StoreOptions::from(Settings(), std::move(directory), 1, 1);
  options.journal_bytes = 16 * kMiB;  // It is filled with zeros before each run.
  SegmentResources resources(shard, std::move(options));
  co_return co_await body(state, resources.context);
}

/// On a real shard, and on the drive of the working directory.
template <StoreBenchmark Body>
void on_drive(benchmark::State& state) {
  const Logger silent;
  const auto runtime = start_uring_runtime({.shard_count = 1}, silent);
  std::string directory = "micro-XXXXXX";
  if (!runtime || ::mkdtemp(directory.data()) == nullptr) {
    state.SkipWithError(runtime ? "cannot make a directory here" : runtime.error().message.c_str());
    return;
  }
  const Result<void> outcome =
      (*runtime)->block_on(run_in_store(state, Body, *(*runtime)->shards()[0], directory));
  if (!outcome) {
    state.SkipWithError(outcome.error().message.c_str());
  }
  std::filesystem::remove_all(directory);
}

/// Of a random offset in a segment of 1 GiB. The entries are in memory, or else in the page cache.
Task<Result<void>> look_up_offsets(benchmark::State& state, SegmentContext& context) {
  constexpr int64_t kBatches = kGiB / (16 * kKiB);
  SegmentIndex index(context, context.options.directory, Offset{0}, IndexSummary{});
  BatchBuilder builder;
  builder.add({});
  const MutableBytes batch = builder.finish();
  for (int64_t number = 0; number < kBatches; ++number) {
    stamp_batch(batch, Offset{number}, LeaderEpoch{0});
    index.add(BatchHeader(batch), number * 16 * kKiB, kBlockBytes);
  }
  if (state.range(0) != 0) {
    const IndexSummary::Stored everything = index.summary_with_pending().stored;
    MR_CO_TRY(co_await index.store(everything));
  }

  std::minstd_rand random(1);
  while (state.KeepRunning()) {
    const Offset offset{static_cast<int64_t>(random() % kBatches)};
    const auto position = co_await index.before_offset(offset);
    MR_CO_TRY(position);
    MR_ASSERT(*position == offset.value * 16 * kKiB);
  }
  co_return Result<void>{};
}
BENCHMARK(on_drive<look_up_offsets>)
    ->Name("index_lookup")
    ->ArgName("stored")
    ->Arg(0)
    ->Arg(1)
    ->UseRealTime();

constexpr size_t kEntryBytes = kEntryHeaderBytes + kKiB;

size_t group_bytes(const benchmark::State& state) {
  return kGroupHeaderBytes + state.range(0) * kEntryBytes;
}

/// Leaves the group's header to seal_group().
void put_entries(MutableBytes group, int32_t count) {
  static const std::vector<std::byte> batch(kKiB, std::byte{0x5a});
  for (int32_t index = 0; index < count; ++index) {
    std::byte* const entry = &group[kGroupHeaderBytes + index * kEntryBytes];
    encode_entry({.replica = {.partition = {index}}, .size = kKiB}, entry);
    std::memcpy(entry + kEntryHeaderBytes, batch.data(), batch.size());
  }
}

void encode_group(benchmark::State& state) {
  const size_t size = group_bytes(state);
  std::vector<std::byte> group(block_ceil(size));
  while (state.KeepRunning()) {
    put_entries(group, static_cast<int32_t>(state.range(0)));
    seal_group({.size = static_cast<uint32_t>(size)}, group);
    benchmark::DoNotOptimize(group.data());
  }
  state.SetBytesProcessed(state.iterations() * static_cast<int64_t>(size));
}
BENCHMARK(encode_group)->Name("journal_encode")->ArgName("entries")->Arg(1)->Arg(100);

/// Encodes and writes one group at a time.
Task<Result<void>> commit_groups(benchmark::State& state, SegmentContext& context) {
  Journal journal(context.shard, context.options);
  MR_CO_TRY(co_await journal.open(0));
  MR_CO_TRY(co_await journal.prewrite());
  const size_t size = group_bytes(state);
  const Sync sync = state.range(1) != 0 ? Sync::kYes : Sync::kNo;
  while (state.KeepRunning()) {
    Buffer group = context.shard.buffers.allocate(size);
    put_entries(group.bytes(), static_cast<int32_t>(state.range(0)));
    MR_CO_TRY(co_await journal.commit(std::move(group), size, sync));
    journal.reclaim(journal.head());
  }
  state.SetBytesProcessed(state.iterations() * static_cast<int64_t>(size));
  co_return Result<void>{};
}
BENCHMARK(on_drive<commit_groups>)
    ->Name("journal_commit")
    ->ArgNames({"entries", "synced"})
    ->ArgsProduct({{1, 100}, {0, 1}})
    ->UseRealTime();

}  // namespace
}  // namespace millrace
