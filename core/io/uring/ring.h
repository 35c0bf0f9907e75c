#pragma once

#include <liburing.h>

#include <bitset>
#include <coroutine>
#include <memory>
#include <span>

#include "core/base/result.h"
#include "core/base/time.h"

namespace millrace {

class Ring;

/// One io_uring operation. Prepare sqe() and await it, with no other operation in between; it
/// yields the system call's result, or a negated errno.
class Operation {
 public:
  explicit Operation(Ring& ring);
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;

  [[nodiscard]] io_uring_sqe* sqe() const { return sqe_; }

  bool await_ready() noexcept { return false; }
  void await_suspend(std::coroutine_handle<> coroutine) noexcept {
    coroutine_ = coroutine;
    io_uring_sqe_set_data(sqe_, this);
  }
  int await_resume() const noexcept { return result_; }

 private:
  friend class Ring;

  io_uring_sqe* sqe_;
  std::coroutine_handle<> coroutine_;
  int result_ = 0;
};

/// A shard's io_uring. Only the thread that made it may use it.
class Ring {
 public:
  /// The kernel's workers, which run splices and syncs, stay on `worker_cpus`.
  static Result<std::unique_ptr<Ring>> create(std::span<const int> worker_cpus);
  ~Ring();

  [[nodiscard]] int descriptor() const { return ring_.ring_fd; }

  /// Queues an operation whose result nobody wants.
  template <class Prepare, class... Args>
  void launch(Prepare prepare, Args... args) {
    io_uring_sqe* const sqe = next_sqe();
    prepare(sqe, args...);
    io_uring_sqe_set_data(sqe, nullptr);
  }

  /// Keeps a file open until release_file(), or else until the kernel has finished every operation
  /// of this ring, which can be after the process has died. Yields a slot, or a negated errno.
  int hold_file(int descriptor);
  void release_file(unsigned slot);

  /// Submits what is queued, and collects completions without waiting.
  void poll();

  /// Submits what is queued, and waits for a completion, or for `timeout` unless it is the maximum.
  void wait(Duration timeout);

  /// Whether poll() would collect anything. Makes no system call.
  [[nodiscard]] bool has_completions() const;

  /// Resumes the coroutines whose operations have completed, up to a turn's worth.
  void deliver();

 private:
  friend class Operation;

  explicit Ring(const io_uring& ring) : ring_(ring) {}
  io_uring_sqe* next_sqe();

  static constexpr unsigned kHeldFilesMax = 128;

  io_uring ring_;
  std::bitset<kHeldFilesMax> held_files_;
};

inline Operation::Operation(Ring& ring) : sqe_(ring.next_sqe()) {}

}  // namespace millrace
