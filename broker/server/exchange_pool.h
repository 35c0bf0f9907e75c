#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "broker/handlers/handler.h"

namespace millrace {

/// One shard's idle Exchanges, by their handler's place in kHandlers.
class ExchangePool {
 public:
  ExchangePool(Scheduler& scheduler, size_t bytes_max)
      : scheduler_(scheduler), bytes_max_(bytes_max) {}

  std::unique_ptr<Exchange> take(size_t handler) {
    auto& stack = idle_[handler];
    if (stack.empty()) {
      return kHandlers[handler]->make(scheduler_);
    }
    std::unique_ptr<Exchange> exchange = std::move(stack.back());
    stack.pop_back();
    bytes_ -= exchange->footprint();
    return exchange;
  }

  void give_back(size_t handler, std::unique_ptr<Exchange> exchange) {
    bytes_ += exchange->footprint();
    idle_[handler].push_back(std::move(exchange));
    if (bytes_ > bytes_max_) {
      clear();  // All of them, or the leavings of one burst could keep the busy types out.
    }
  }

  void clear() {
    idle_ = {};
    bytes_ = 0;
  }

 private:
  Scheduler& scheduler_;
  size_t bytes_max_;
  size_t bytes_ = 0;
  std::array<std::vector<std::unique_ptr<Exchange>>, kHandlers.size()> idle_;
};

}  // namespace millrace
