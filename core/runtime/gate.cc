#include "core/runtime/gate.h"

namespace millrace {

Detached Gate::spawn(Task<> task) {
  ++running_;
  co_await task;
  --running_;
  changed_.notify();
}

Task<> Gate::below(size_t limit) {
  while (running_ >= limit) {
    co_await changed_.wait();
  }
}

}  // namespace millrace
