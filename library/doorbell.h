#pragma once

#include <atomic>
#include <memory>

#include "core/io/descriptor.h"
#include "core/io/shard_context.h"
#include "core/runtime/gate.h"

namespace millrace::library {

/// The shard that this thread is, of whichever engine. Null on other threads.
inline constinit thread_local const ShardContext* this_shard = nullptr;

/// An eventfd that does not block.
Result<Descriptor> make_event();

/// Lets any thread wake one coroutine of a shard. It costs a system call only if that coroutine is
/// waiting, and the thread is not the shard itself.
class Doorbell {
 public:
  Doorbell(ShardContext& shard, Descriptor event);

  /// For any thread, after a sequentially consistent write of what until() looks at.
  void ring();

  template <class Condition>
  Task<> until(const Condition& holds) {
    while (!holds()) {
      waiting_ = true;
      if (!holds()) {
        co_await rung_.wait();
      }
      waiting_ = false;
    }
  }

  /// It may still be rung afterwards.
  Task<> stop();

 private:
  Task<> listen();

  const ShardContext& shard_;
  Descriptor event_;
  std::unique_ptr<Readiness> readiness_;
  Signal rung_;
  Gate listening_;
  bool stopping_ = false;
  alignas(64) std::atomic<bool> waiting_{false};
};

}  // namespace millrace::library
