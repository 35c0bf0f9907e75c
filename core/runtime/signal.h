#pragma once

#include "core/runtime/scheduler.h"

namespace millrace {

/// A condition variable for the coroutines of one shard. It remembers nothing: wait in a loop that
/// tests the condition.
class Signal {
 public:
  explicit Signal(Scheduler& scheduler) : scheduler_(scheduler) {}

  [[nodiscard]] Waiter wait() { return wait_until(kNever); }
  [[nodiscard]] Waiter wait_until(Instant deadline) { return {scheduler_, &waiters_, deadline}; }

  /// Makes the waiters runnable, in the order in which they came. They no longer need the Signal.
  void notify() {
    while (!waiters_.empty()) {
      scheduler_.wake(waiters_.front());
    }
  }

 private:
  Scheduler& scheduler_;
  IntrusiveList<Waiter> waiters_;
};

}  // namespace millrace
