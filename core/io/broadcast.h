#pragma once

#include "core/io/shard_context.h"
#include "core/runtime/fan_out.h"

namespace millrace {

/// Runs `make_task(id)` on each shard, side by side, and yields the first error. Awaited on shard
/// 0, where `make_task` itself is called.
template <class MakeTask>
Task<Result<void>> on_every_shard(Shards shards, const MakeTask& make_task) {
  ShardContext& home = *shards.front();
  FanOut all(home.scheduler);
  for (const ShardContext* const shard : shards) {
    all.spawn(home.mailbox.run_on(shard->id, make_task(shard->id)));
  }
  co_return co_await all.finish();
}

}  // namespace millrace
