#include "library/completion.h"

#include "library/completion_queue.h"
#include "library/doorbell.h"

namespace millrace::library {

void call_back(const millrace_then& then, const Outcome& outcome) noexcept {
  if (then.callback != nullptr) {
    const millrace_result result = outcome.to_result();
    then.callback(then.context, &result);
  } else {
    millrace_release(outcome.loan);
  }
}

void complete(const millrace_then& then, Outcome outcome) {
  if (then.queue != nullptr) {
    then.queue->post(then, std::move(outcome));
  } else {
    call_back(then, outcome);
  }
}

Caller::Caller(const millrace_then* then)
    : blocks_(then == nullptr),
      then_(blocks_ ? millrace_then{.callback = wake, .context = this} : *then) {
  if (blocks_) {
    ::sem_init(&done_, 0, 0);
  }
}

Caller::~Caller() {
  if (blocks_) {
    ::sem_destroy(&done_);
  } else if (holds_place_) {
    then_.queue->cancel();
  }
}

Outcome Caller::prepare() {
  if (then_.queue == nullptr) {
    return blocks_ ? check_may_block() : Outcome();
  }
  holds_place_ = then_.queue->reserve();
  return holds_place_ ? Outcome()
                      : Outcome(MILLRACE_OVERLOADED, "the queue is full; run it, and try again");
}

bool Caller::is_done() const {
  int posts = 0;
  ::sem_getvalue(&done_, &posts);
  return posts > 0;
}

millrace_result Caller::accepted() {
  holds_place_ = false;
  if (!blocks_) {
    return Outcome().to_result();
  }
  while (::sem_wait(&done_) != 0) {  // A signal has come.
  }
  return result_;
}

void Caller::wake(void* context, const millrace_result* result) {
  Caller& caller = *static_cast<Caller*>(context);
  caller.result_ = *result;
  ::sem_post(&caller.done_);
}

Outcome check_may_block() {
  if (this_shard != nullptr) {
    return {MILLRACE_WOULD_BLOCK,
            "a shard must not block; give the call a callback, or make it on another thread"};
  }
  return {};
}

}  // namespace millrace::library
