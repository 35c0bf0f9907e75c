#pragma once

#include <cstddef>
#include <utility>

#include "core/base/result.h"
#include "core/runtime/gate.h"

namespace millrace {

/// Runs tasks that can fail side by side, and keeps the first error. finish() must be awaited.
class FanOut {
 public:
  explicit FanOut(Scheduler& scheduler) : gate_(scheduler) {}

  /// Finishes once fewer than `width` tasks run.
  Task<> below(size_t width) { return gate_.below(width); }

  void spawn(Task<Result<void>> task) { gate_.spawn(note_failure(std::move(task))); }

  Task<Result<void>> finish() {
    co_await gate_.drain();
    co_return outcome_;
  }

 private:
  Task<> note_failure(Task<Result<void>> task) {
    Result<void> outcome = co_await task;
    if (outcome_ && !outcome) {
      outcome_ = std::move(outcome);
    }
  }

  Gate gate_;
  Result<void> outcome_;
};

}  // namespace millrace
