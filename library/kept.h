#pragma once

#include <memory>
#include <utility>

namespace millrace::library {

/// A T that the thread keeps from one use to the next. Unlike a plain thread_local it may be used
/// within another use, and in the destructors that run when a thread or the program ends.
/// If the first use is as late as that, its T is never freed.
template <class T>
class Kept {
 public:
  Kept() : item_(idle_ != nullptr ? std::exchange(idle_, nullptr) : new T) {}
  Kept(const Kept&) = delete;
  Kept& operator=(const Kept&) = delete;
  ~Kept() {
    if (idle_ == nullptr && !ending_) {
      thread_local const Sweeper sweeper;
      idle_ = item_.release();
    }
  }

  T& operator*() const { return *item_; }
  T* operator->() const { return item_.get(); }

 private:
  struct Sweeper {
    ~Sweeper() {
      ending_ = true;
      delete std::exchange(idle_, nullptr);
    }
  };

  static inline constinit thread_local T* idle_ = nullptr;
  static inline constinit thread_local bool ending_ = false;

  std::unique_ptr<T> item_;
};

}  // namespace millrace::library
