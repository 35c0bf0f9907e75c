#include "core/io/uring/blocking_calls.h"

#include <sys/eventfd.h>

#include <utility>

namespace millrace {

BlockingCalls::BlockingCalls(Ring& ring, Scheduler& scheduler, Descriptor finished,
                             std::function<void()> prepare)
    : ring_(ring),
      turn_(scheduler, 1),
      finished_(std::move(finished)),
      thread_([this, prepare = std::move(prepare)](const std::stop_token& stop) {
        if (prepare) {
          prepare();
        }
        serve(stop);
      }) {}

Task<> BlockingCalls::run(const std::function<void()>& call) {
  const Semaphore::Permit turn = co_await turn_.acquire();
  {
    const std::lock_guard lock(mutex_);
    call_ = &call;
  }
  posted_.notify_one();

  eventfd_t count = 0;
  Operation read(ring_);
  io_uring_prep_read(read.sqe(), finished_.get(), &count, sizeof(count), 0);
  const int result = co_await read;
  MR_ASSERT(result == sizeof(count));

  const std::lock_guard lock(mutex_);  // Orders the call's writes before our reads.
  MR_ASSERT(call_ == nullptr);
}

void BlockingCalls::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (posted_.wait(lock, stop, [this] { return call_ != nullptr; })) {
    (*call_)();  // The shard wants the mutex only before this and after it.
    call_ = nullptr;
    lock.unlock();
    eventfd_write(finished_.get(), 1);
    lock.lock();
  }
}

}  // namespace millrace
