#pragma once

#include <cstddef>
#include <utility>

#include "core/runtime/scheduler.h"
#include "core/runtime/task.h"

namespace millrace {

/// Shares out units among the coroutines of one shard, first come, first served.
class Semaphore {
  struct Claim;

 public:
  /// Gives its units back when it is destroyed or assigned to.
  class Permit {
   public:
    Permit() = default;
    Permit(Permit&& other) noexcept
        : owner_(std::exchange(other.owner_, nullptr)), units_(other.units_) {}
    Permit& operator=(Permit other) noexcept {
      std::swap(owner_, other.owner_);
      std::swap(units_, other.units_);
      return *this;
    }
    ~Permit() {
      if (owner_ != nullptr) {
        owner_->release(units_);
      }
    }

    explicit operator bool() const { return owner_ != nullptr; }

   private:
    friend class Semaphore;
    Permit(Semaphore& owner, size_t units) : owner_(&owner), units_(units) {}

    Semaphore* owner_ = nullptr;
    size_t units_ = 0;
  };

  /// Lets somebody else end one coroutine's waits for units: the present one, and all later ones.
  class Patience {
   public:
    void end();
    [[nodiscard]] bool has_ended() const { return has_ended_; }

   private:
    friend class Semaphore;

    Semaphore* owner_ = nullptr;
    Claim* claim_ = nullptr;  ///< While it is in a line.
    bool has_ended_ = false;
  };

  /// Those in the second line are served newest first, in turn with those in the first. It is for
  /// claims that are the more likely to have been abandoned the older they are.
  enum class Line { kInOrder, kNewestFirst };

  Semaphore(Scheduler& scheduler, size_t capacity)
      : scheduler_(scheduler), capacity_(capacity), available_(capacity) {}

  [[nodiscard]] size_t capacity() const { return capacity_; }

  /// `units` must not exceed the capacity. The permit is empty if `patience` ends first.
  Task<Permit> acquire(size_t units = 1, Line line = Line::kInOrder, Patience* patience = nullptr);

  [[nodiscard]] bool is_awaited() const { return !in_order_.empty() || !newest_first_.empty(); }

 private:
  struct Claim : ListHook<> {
    size_t units = 0;
    Patience* patience = nullptr;
    bool is_granted = false;
    IntrusiveList<Waiter> waiter;
  };

  void release(size_t units);
  void settle(Claim& claim);

  Scheduler& scheduler_;
  size_t capacity_;
  size_t available_;
  IntrusiveList<Claim> in_order_;
  IntrusiveList<Claim> newest_first_;
  bool favours_newest_ = true;
};

}  // namespace millrace
