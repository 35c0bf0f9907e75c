#pragma once

#include <cstddef>
#include <utility>

#include "core/runtime/scheduler.h"
#include "core/runtime/task.h"

namespace millrace {

/// Shares out units among the coroutines of one shard, first come, first served.
class Semaphore {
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

   private:
    friend class Semaphore;
    Permit(Semaphore& owner, size_t units) : owner_(&owner), units_(units) {}

    Semaphore* owner_ = nullptr;
    size_t units_ = 0;
  };

  /// Among those who are waiting.
  enum class Place { kLast, kFirst };

  Semaphore(Scheduler& scheduler, size_t capacity)
      : scheduler_(scheduler), capacity_(capacity), available_(capacity) {}

  [[nodiscard]] size_t capacity() const { return capacity_; }

  /// `units` must not exceed the capacity.
  Task<Permit> acquire(size_t units = 1, Place place = Place::kLast);

  [[nodiscard]] bool is_awaited() const { return !claims_.empty(); }

 private:
  struct Claim : ListHook<> {
    size_t units = 0;
    IntrusiveList<Waiter> waiter;
  };

  void release(size_t units);

  Scheduler& scheduler_;
  size_t capacity_;
  size_t available_;
  IntrusiveList<Claim> claims_;
};

}  // namespace millrace
