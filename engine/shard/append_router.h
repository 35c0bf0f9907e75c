#pragma once

#include <vector>

#include "core/record/batch_rewriter.h"
#include "engine/api/appends.h"
#include "engine/shard/shard.h"

namespace millrace {

/// Checks a request's batches on the shard that received them, where they are still in the CPU's
/// cache, recompresses them there if their topics ask, and takes them to their owners by reference.
class AppendRouter {
 public:
  AppendRouter(Shard& home, EngineShards shards);

  Task<> submit(Appends& appends);

 private:
  Task<> recompress_all(Appends& appends);
  Task<Result<void>> recompress(Append& item, Appends& appends, size_t& memory_left);
  Task<> run_part(Appends& appends, Shard& owner);
  static void leave_payload(Appends& appends);

  Shard& home_;
  EngineShards shards_;
  std::vector<bool> wanted_;  ///< Scratch for submit(): by shard, and as a list.
  std::vector<ShardId> owners_;

  BatchRewriter rewriter_;
  /// One request recompresses at a time. So whoever else holds some of the memory below is past
  /// asking for more, and will give it back.
  Semaphore rewriter_turn_;
  Semaphore grown_memory_;
};

}  // namespace millrace
