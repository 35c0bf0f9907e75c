#pragma once

#include <array>
#include <atomic>
#include <coroutine>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <vector>

#include "core/base/ids.h"
#include "core/base/intrusive_list.h"
#include "core/base/metrics.h"
#include "core/runtime/task.h"

namespace millrace {

class Mailbox;

/// Awaited, it moves the coroutine to another shard. This is the only message that shards send.
class Hop : public ListHook<> {
 public:
  Hop(Mailbox& from, ShardId to) : from_(from), to_(to) {}

  bool await_ready() noexcept { return false; }
  void await_suspend(std::coroutine_handle<> coroutine);
  void await_resume() noexcept {}

 private:
  friend class Mailbox;

  Mailbox& from_;
  ShardId to_;
  std::coroutine_handle<> coroutine_;
};

/// A bounded single-producer, single-consumer ring for each ordered pair of shards.
class Mesh {
 public:
  explicit Mesh(size_t shard_count) : mailboxes_(shard_count), rings_(shard_count * shard_count) {}

 private:
  friend class Mailbox;

  struct Ring {
    static constexpr size_t kSlots = 256;
    alignas(64) std::atomic<size_t> published{0};
    alignas(64) std::atomic<size_t> consumed{0};
    alignas(64) std::array<std::coroutine_handle<>, kSlots> slots;
  };

  Ring& ring(ShardId from, ShardId to) { return rings_[to.value * mailboxes_.size() + from.value]; }

  std::vector<Mailbox*> mailboxes_;
  std::vector<Ring> rings_;
};

/// One shard's end of the Mesh. Messages to one shard arrive in the order of sending.
class Mailbox {
 public:
  /// Every shard's Mailbox must exist before any of them is used.
  Mailbox(Mesh& mesh, ShardId self, Metrics& metrics);

  /// Runs `task` on shard `target`, and finishes back on this one. The task's frame and arguments
  /// are made and destroyed here; its result is made there.
  template <class T>
  Task<T> run_on(ShardId target, Task<T> task) {
    return target == self_ ? std::move(task) : visit(target, std::move(task));
  }

  /// Publishes this turn's messages, one batch for each peer, and yields the peers that got any.
  /// Nothing leaves before this call, so a sender has fully unwound when its coroutine goes on.
  const std::vector<ShardId>& flush();

  /// Resumes the coroutines that have arrived.
  void deliver();

  [[nodiscard]] bool has_arrivals() const;

  /// Whether a full ring has held messages back, so that flush() must be called again soon.
  [[nodiscard]] bool has_backlog() const { return !pending_.empty(); }

 private:
  friend class Hop;

  template <class T>
  Task<T> visit(ShardId target, Task<T> task) {
    Hop there(*this, target);
    Hop back(*mesh_.mailboxes_[target.value], self_);
    co_await there;
    if constexpr (std::is_void_v<T>) {
      co_await task;
      co_await back;
    } else {
      T result = co_await task;
      co_await back;
      co_return std::move(result);
    }
  }

  void send(Hop& hop);

  Mesh& mesh_;
  ShardId self_;
  Metrics& metrics_;
  std::vector<IntrusiveList<Hop>> outboxes_;
  std::vector<ShardId> pending_;  ///< The peers whose outbox is not empty.
  std::vector<ShardId> flushed_;
};

inline void Hop::await_suspend(std::coroutine_handle<> coroutine) {
  coroutine_ = coroutine;
  from_.send(*this);
}

}  // namespace millrace
