#include <benchmark/benchmark.h>

#include <array>
#include <random>
#include <string>
#include <vector>

#include "core/base/crc32c.h"
#include "core/buffer/buffer_pool.h"
#include "core/record/batch_builder.h"
#include "core/record/batch_checker.h"
#include "core/runtime/task.h"

namespace millrace {
namespace {

class StoppedClock final : public Clock {
 public:
  [[nodiscard]] Instant now() const override { return {}; }
  [[nodiscard]] Timestamp wall_time() const override { return {}; }
};

void checksum(benchmark::State& state) {
  const std::vector<std::byte> bytes(state.range(0), std::byte{0x5a});
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(crc32c(bytes));
  }
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK(checksum)->ArgName("bytes")->Arg(128)->Arg(kKiB)->Arg(256 * kKiB);

Detached check_repeatedly(benchmark::State& state, BatchChecker& checker, MutableBytes batch) {
  const BatchRules rules{.bytes_max = batch.size(), .decompressed_bytes_max = kGiB};
  const Timestamp now{};
  while (state.KeepRunning()) {
    const Result<void> checked = co_await checker.check(batch, rules, now);
    MR_ASSERT(checked);
  }
}

void measure_check(benchmark::State& state, BatchBuilder& builder, Codec codec) {
  const MutableBytes batch = builder.finish(codec);
  const StoppedClock clock;
  Scheduler scheduler(clock);
  BufferPool buffers(64 * kMiB);
  BatchChecker checker(scheduler, buffers);
  check_repeatedly(state, checker, batch);
  while (scheduler.next_deadline() != kNever) {  // The check yields as it inflates.
    scheduler.run();
  }
  state.SetItemsProcessed(state.iterations() * builder.record_count());
  state.SetBytesProcessed(state.iterations() * static_cast<int64_t>(builder.size()));
  if (codec != Codec::kNone) {
    state.counters["ratio"] =
        static_cast<double>(builder.size()) / static_cast<double>(batch.size());
  }
}

void check_batch(benchmark::State& state) {
  const std::string value(state.range(1), 'v');
  BatchBuilder builder;
  while (builder.record_count() < state.range(0)) {
    builder.add({.value = value});
  }
  measure_check(state, builder, Codec::kNone);
}
BENCHMARK(check_batch)
    ->ArgNames({"records", "bytes"})
    ->Args({1, 100})
    ->Args({160, 100})
    ->Args({256, kKiB});

/// Its bytes are counted as inflated. The records are events in JSON, with random fields.
void check_compressed(benchmark::State& state, Codec codec) {
  std::minstd_rand random(1);
  BatchBuilder builder;
  while (builder.size() < static_cast<size_t>(state.range(0))) {
    const std::array fields{random() % 100'000, random(), random() % 500, random() % 1000};
    const std::string value = fmt::format(
        R"({{"user":{},"session":"{:08x}","event":"page_view","path":"/items/{}","took_ms":{}}})",
        fields[0], fields[1], fields[2], fields[3]);
    builder.add({.value = value});
  }
  measure_check(state, builder, codec);
}
BENCHMARK_CAPTURE(check_compressed, gzip, Codec::kGzip)->ArgName("bytes")->Arg(16 * kKiB);
BENCHMARK_CAPTURE(check_compressed, snappy, Codec::kSnappy)->ArgName("bytes")->Arg(16 * kKiB);
BENCHMARK_CAPTURE(check_compressed, lz4, Codec::kLz4)->ArgName("bytes")->Arg(16 * kKiB);
BENCHMARK_CAPTURE(check_compressed, zstd, Codec::kZstd)->ArgName("bytes")->Arg(16 * kKiB);

void allocate_buffer(benchmark::State& state) {
  BufferPool buffers(64 * kMiB);
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(buffers.allocate(state.range(0)).data());
  }
}
BENCHMARK(allocate_buffer)->ArgName("bytes")->Arg(4 * kKiB)->Arg(kMiB);

[[gnu::noinline]] Task<int> successor(int value) {
  co_return value + 1;
}

Detached await_repeatedly(benchmark::State& state) {
  while (state.KeepRunning()) {
    const int value = co_await successor(0);
    benchmark::DoNotOptimize(value);
  }
}

void await_ready_task(benchmark::State& state) {
  await_repeatedly(state);
}
BENCHMARK(await_ready_task);

}  // namespace
}  // namespace millrace

BENCHMARK_MAIN();
