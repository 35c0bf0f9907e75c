#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "core/io/descriptor.h"
#include "core/io/uring/ring.h"
#include "core/runtime/semaphore.h"
#include "core/runtime/task.h"

namespace millrace {

/// Makes the few calls that io_uring lacks (truncating, listing, resolving) on a thread beside the
/// shard, one at a time. None of them is on the data path.
class BlockingCalls {
 public:
  /// `finished` is an eventfd.
  BlockingCalls(Ring& ring, Scheduler& scheduler, Descriptor finished);

  Task<> run(const std::function<void()>& call);

 private:
  void serve(const std::stop_token& stop);

  Ring& ring_;
  Semaphore turn_;
  Descriptor finished_;
  std::mutex mutex_;
  std::condition_variable_any posted_;
  const std::function<void()>* call_ = nullptr;  ///< Guarded by mutex_.
  std::jthread thread_;
};

}  // namespace millrace
