#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "core/io/descriptor.h"
#include "core/io/offload.h"
#include "core/io/uring/ring.h"
#include "core/runtime/semaphore.h"
#include "core/runtime/task.h"

namespace millrace {

class BlockingCalls final : public Offload {
 public:
  /// `finished` is an eventfd. The thread begins with `prepare`, if there is one.
  BlockingCalls(Ring& ring, Scheduler& scheduler, Descriptor finished,
                std::function<void()> prepare = {});

  Task<> run(const std::function<void()>& call) override;
  [[nodiscard]] bool is_behind() const override { return turn_.is_awaited(); }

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
