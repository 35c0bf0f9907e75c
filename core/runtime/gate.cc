#include "core/runtime/gate.h"

namespace millrace {

Detached Gate::spawn(Task<> task) {
  const Hold hold(*this);
  co_await task;
}

Task<> Gate::below(size_t limit) {
  while (running_ >= limit) {
    co_await changed_.wait();
  }
}

}  // namespace millrace
