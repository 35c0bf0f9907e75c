#pragma once

#include <functional>

#include "core/runtime/task.h"

namespace millrace {

/// Makes calls that would hold up a shard on a thread beside it, one at a time and in order.
class Offload {
 public:
  virtual ~Offload() = default;

  /// `call` may touch what belongs to the waiting coroutine, and nothing else of the shard.
  virtual Task<> run(const std::function<void()>& call) = 0;

  /// Whether calls are waiting their turn.
  [[nodiscard]] virtual bool is_behind() const = 0;
};

}  // namespace millrace
