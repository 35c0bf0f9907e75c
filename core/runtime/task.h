#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include "core/runtime/frame_pool.h"

namespace millrace {

namespace detail {

template <class T>
struct Outcome {
  std::optional<T> value;
  void return_value(T result) { value.emplace(std::move(result)); }
};

template <>
struct Outcome<void> {
  void return_void() {}
};

}  // namespace detail

/// A coroutine that starts when it is awaited, and is then always run to its end. What it takes by
/// reference must live that long. Failures are values; an escaping exception ends the process.
///
/// g++ 12 miscompiles `co_await` inside larger expressions, so it is always a whole statement,
/// initialiser or `co_return` operand, and its arguments are named values or scalars.
template <class T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : PooledFrame, detail::Outcome<T> {
    /// Stays a no-op if the task finishes without suspending.
    std::coroutine_handle<> parent = std::noop_coroutine();

    struct ResumeParent : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().parent;
      }
    };

    Task get_return_object() {
      return Task(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    std::suspend_always initial_suspend() noexcept { return {}; }
    ResumeParent final_suspend() noexcept { return {}; }
    void unhandled_exception() noexcept { std::terminate(); }
  };

  Task(Task&& other) noexcept : frame_(std::exchange(other.frame_, nullptr)) {}
  Task& operator=(Task&&) = delete;
  ~Task() {
    if (frame_) {
      frame_.destroy();
    }
  }

  auto operator co_await() const noexcept { return Awaiter{frame_}; }

 private:
  struct Awaiter {
    std::coroutine_handle<promise_type> child;

    bool await_ready() noexcept { return false; }

    // Runs the child inline instead of transferring to it: without tail calls, a loop over
    // children that are ready at once would overflow the stack.
    bool await_suspend(std::coroutine_handle<> parent) {
      child.resume();
      if (child.done()) {
        return false;
      }
      child.promise().parent = parent;
      return true;
    }

    T await_resume() {
      if constexpr (!std::is_void_v<T>) {
        return std::move(*child.promise().value);
      }
    }
  };

  explicit Task(std::coroutine_handle<promise_type> frame) : frame_(frame) {}

  std::coroutine_handle<promise_type> frame_;
};

/// The return type of a coroutine that starts at once and frees itself. Prefer Gate::spawn(),
/// which lets the owner wait for the end.
struct Detached {
  struct promise_type : PooledFrame {
    Detached get_return_object() noexcept { return {}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() noexcept {}
    void unhandled_exception() noexcept { std::terminate(); }
  };
};

}  // namespace millrace
