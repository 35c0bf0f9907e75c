#pragma once

#include <atomic>
#include <memory>
#include <utility>

namespace millrace::library {

/// Any thread puts objects in, without a lock, and one takes them out in the same order.
/// A T has a member `T* following`.
template <class T>
class Inbox {
 public:
  Inbox() = default;
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;
  ~Inbox() {
    take_all([](std::unique_ptr<T>) {});
  }

  void put(std::unique_ptr<T> owned) {
    T* const item = owned.release();
    item->following = latest_.load();
    while (!latest_.compare_exchange_weak(item->following, item)) {
    }
  }

  [[nodiscard]] bool empty() const { return latest_ == nullptr; }

  void take_all(const auto& take) {
    T* first = nullptr;
    for (T* item = latest_.exchange(nullptr); item != nullptr;) {
      item = std::exchange(item->following, std::exchange(first, item));
    }
    while (first != nullptr) {
      take(std::unique_ptr<T>(std::exchange(first, first->following)));
    }
  }

 private:
  std::atomic<T*> latest_{nullptr};
};

}  // namespace millrace::library
