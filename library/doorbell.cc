#include "library/doorbell.h"

#include <sys/eventfd.h>

namespace millrace::library {

Result<Descriptor> make_event() {
  Descriptor event(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!event.valid()) {
    return system_error(errno, "cannot make an eventfd");
  }
  return event;
}

Doorbell::Doorbell(ShardContext& shard, Descriptor event)
    : shard_(shard),
      event_(std::move(event)),
      readiness_(shard.network.watch(event_.get())),
      rung_(shard.scheduler),
      listening_(shard.scheduler) {
  listening_.spawn(listen());
}

void Doorbell::ring() {
  if (!waiting_ || !waiting_.exchange(false)) {
    return;
  }
  if (this_shard == &shard_) {
    rung_.notify();
  } else {
    eventfd_write(event_.get(), 1);
  }
}

Task<> Doorbell::listen() {
  while (!stopping_) {
    co_await readiness_->readable();
    eventfd_t ignored = 0;
    eventfd_read(event_.get(), &ignored);
    rung_.notify();
  }
}

Task<> Doorbell::stop() {
  stopping_ = true;
  readiness_->shutdown();
  return listening_.drain();
}

}  // namespace millrace::library
