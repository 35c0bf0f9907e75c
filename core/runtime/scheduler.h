#pragma once

#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/base/intrusive_list.h"
#include "core/base/time.h"

namespace millrace {

class Scheduler;

/// A suspended coroutine: a member of one queue, of the timers, or of both until either wakes it.
class Waiter : public ListHook<> {
 public:
  Waiter(Scheduler& scheduler, IntrusiveList<Waiter>* queue, Instant deadline)
      : scheduler_(scheduler), queue_(queue), deadline_(deadline) {}

  bool await_ready() noexcept { return false; }
  void await_suspend(std::coroutine_handle<> coroutine);
  void await_resume() noexcept {}

 private:
  friend class Scheduler;
  static constexpr size_t kNoTimer = SIZE_MAX;

  Scheduler& scheduler_;
  IntrusiveList<Waiter>* queue_;
  Instant deadline_;
  size_t timer_ = kNoTimer;  ///< Its place in the heap of timers.
  std::coroutine_handle<> coroutine_;
};

/// One shard's runnable coroutines and timers. The shard's loop takes turns: it delivers the I/O
/// that has completed, then calls run().
class Scheduler {
 public:
  explicit Scheduler(const Clock& clock) : clock_(clock) {}

  [[nodiscard]] Instant now() const { return clock_.now(); }

  /// Resumes later in this turn, after all that is runnable now. This is how work is batched.
  [[nodiscard]] Waiter defer() { return {*this, &ready_, kNever}; }

  /// Resumes in the next turn, so that I/O gets a look in. Long computations call it regularly.
  [[nodiscard]] Waiter yield() { return {*this, &next_turn_, kNever}; }

  [[nodiscard]] Waiter sleep_until(Instant deadline) { return {*this, nullptr, deadline}; }
  [[nodiscard]] Waiter sleep_for(Duration pause) { return sleep_until(now() + pause); }

  /// Makes `waiter` runnable. It never runs inside this call.
  void wake(Waiter& waiter);

  /// Runs the timers that are due, and all that is or becomes runnable.
  void run();

  /// When run() next has work: Instant::min() for now, kNever for not until something is woken.
  [[nodiscard]] Instant next_deadline() const;

 private:
  friend class Waiter;

  void add_timer(Waiter& waiter);
  void remove_timer(Waiter& waiter);
  void settle_timer(Waiter& waiter, size_t place);

  const Clock& clock_;
  IntrusiveList<Waiter> ready_;
  IntrusiveList<Waiter> next_turn_;
  std::vector<Waiter*> timers_;  ///< A binary heap, earliest deadline first.
};

inline void Waiter::await_suspend(std::coroutine_handle<> coroutine) {
  coroutine_ = coroutine;
  if (queue_ != nullptr) {
    queue_->push_back(*this);
  }
  if (deadline_ != kNever) {
    scheduler_.add_timer(*this);
  }
}

}  // namespace millrace
