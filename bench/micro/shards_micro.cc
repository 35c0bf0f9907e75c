#include <benchmark/benchmark.h>

#include "core/io/uring/uring_runtime.h"
#include "core/runtime/gate.h"

namespace millrace {
namespace {

Task<> empty_errand() {
  co_return;
}

Task<> send_errands(benchmark::State& state, ShardContext& shard) {
  Gate errands(shard.scheduler);
  while (state.KeepRunning()) {
    for (int64_t count = 0; count < state.range(0); ++count) {
      errands.spawn(shard.mailbox.run_on(ShardId{1}, empty_errand()));
    }
    co_await errands.drain();
  }
}

/// There and back between two real shards, which either spin or sleep while they wait.
void cross_shard_trip(benchmark::State& state) {
  if (allowed_cpus().size() < 2) {
    state.SkipWithError("it needs two CPUs");
    return;
  }
  const Logger silent;
  const RuntimeOptions options{.shard_count = 2, .spin = std::chrono::microseconds(state.range(1))};
  const auto runtime = start_uring_runtime(options, silent);
  if (!runtime) {
    state.SkipWithError(runtime.error().message.c_str());
    return;
  }
  (*runtime)->block_on(send_errands(state, *(*runtime)->shards()[0]));
  state.SetItemsProcessed(state.iterations() * state.range(0));
}
BENCHMARK(cross_shard_trip)
    ->ArgNames({"messages", "spin_us"})
    ->ArgsProduct({{1, 128}, {0, 1000}})
    ->UseRealTime();

}  // namespace
}  // namespace millrace
