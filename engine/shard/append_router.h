#pragma once

#include <vector>

#include "engine/api/appends.h"
#include "engine/shard/shard.h"

namespace millrace {

/// Checks a request's batches on the shard that received them, where they are still in the CPU's
/// cache, and takes them to their owners by reference.
class AppendRouter {
 public:
  AppendRouter(Shard& home, EngineShards shards)
      : home_(home), shards_(shards), wanted_(shards.size()) {}

  Task<> submit(Appends& appends);

 private:
  Task<> run_part(Appends& appends, Shard& owner);
  static void leave_payload(Appends& appends);

  Shard& home_;
  EngineShards shards_;
  std::vector<bool> wanted_;  ///< Scratch for submit(): by shard, and as a list.
  std::vector<ShardId> owners_;
};

}  // namespace millrace
