#pragma once

#include <cstddef>
#include <utility>

#include "core/runtime/signal.h"
#include "core/runtime/task.h"

namespace millrace {

/// Runs tasks in the background, and lets their owner wait for them before it goes away.
class Gate {
 public:
  /// Counts as a running task for as long as it lives.
  class Hold {
   public:
    explicit Hold(Gate& gate) : gate_(&gate) { ++gate.running_; }
    Hold(Hold&& other) noexcept : gate_(std::exchange(other.gate_, nullptr)) {}
    Hold& operator=(Hold&&) = delete;
    ~Hold() {
      if (gate_ != nullptr) {
        --gate_->running_;
        gate_->changed_.notify();
      }
    }

   private:
    Gate* gate_;
  };

  explicit Gate(Scheduler& scheduler) : changed_(scheduler) {}
  ~Gate() { MR_ASSERT(running_ == 0); }

  /// Runs `task` at once, up to its first suspension.
  Detached spawn(Task<> task);

  [[nodiscard]] size_t running() const { return running_; }

  /// Finishes once fewer than `limit` tasks run. Awaited before spawn(), it bounds a fan-out.
  Task<> below(size_t limit);

  Task<> drain() { return below(1); }

 private:
  size_t running_ = 0;
  Signal changed_;
};

}  // namespace millrace
