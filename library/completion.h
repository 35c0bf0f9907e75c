#pragma once

#include <semaphore.h>

#include "library/outcome.h"

namespace millrace::library {

/// Runs the callback on this thread.
void call_back(const millrace_then& then, const Outcome& outcome) noexcept;

/// Ends a call that was accepted. Called on a shard.
void complete(const millrace_then& then, Outcome outcome);

/// The caller's side of one call, in whichever of the three ways it is driven.
class Caller {
 public:
  explicit Caller(const millrace_then* then);
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller();

  /// Refuses a call that could not be completed.
  [[nodiscard]] Outcome prepare();

  [[nodiscard]] bool blocks() const { return blocks_; }
  [[nodiscard]] const millrace_then& then() const { return then_; }

  /// Whether a call that blocks has its result.
  [[nodiscard]] bool is_done() const;

  /// What the call returns, once it has been accepted.
  [[nodiscard]] millrace_result accepted();

 private:
  static void wake(void* context, const millrace_result* result);

  const bool blocks_;
  const millrace_then then_;
  bool holds_place_ = false;
  // Unlike a std::binary_semaphore, it may be destroyed as soon as its waiter is awake.
  mutable sem_t done_;
  millrace_result result_;
};

/// An error on any engine's shard.
Outcome check_may_block();

}  // namespace millrace::library
