#pragma once

#include <liburing.h>

#include <bitset>
#include <coroutine>
#include <memory>
#include <optional>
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
  /// The kernel's workers, which run splices and syncs, stay on `worker_cpus`. With a
  /// `submitter_cpu`, a kernel thread there takes what is submitted, in order but in its own time.
  static Result<std::unique_ptr<Ring>> create(std::span<const int> worker_cpus,
                                              std::optional<int> submitter_cpu = std::nullopt);

  /// A ring for direct reads and writes alone. They complete only in poll_drives(). It shares the
  /// workers of the thread's other ring.
  static Result<std::unique_ptr<Ring>> create_polled();

  ~Ring();

  [[nodiscard]] int descriptor() const { return ring_.ring_fd; }

  /// Queues an operation whose result nobody wants. The kernel may look at it much later, so it
  /// must point to no memory, and its descriptor may be closed only through this ring, or after
  /// hand_over().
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

  /// Submits what is queued, and waits until the kernel has taken all of it.
  void hand_over();

  /// Of a polled ring: whether any operation has yet to be delivered.
  [[nodiscard]] bool has_operations() const { return ring_.sq.sqe_tail != *ring_.cq.khead; }

  /// Of a polled ring: submits what is queued, and asks the drives once for completions.
  void poll_drives();

  /// Whether poll() would collect anything. Makes no system call.
  [[nodiscard]] bool has_completions() const;

  /// Resumes the coroutines whose operations have completed, up to a turn's worth.
  void deliver();

 private:
  friend class Operation;

  explicit Ring(const io_uring& ring) : ring_(ring) {}
  static Result<std::unique_ptr<Ring>> set_up(io_uring_params params);

  [[nodiscard]] bool has_submitter() const { return (ring_.flags & IORING_SETUP_SQPOLL) != 0; }
  io_uring_sqe* next_sqe();

  static constexpr unsigned kHeldFilesMax = 128;

  io_uring ring_;
  std::bitset<kHeldFilesMax> held_files_;
};

inline Operation::Operation(Ring& ring) : sqe_(ring.next_sqe()) {}

}  // namespace millrace
