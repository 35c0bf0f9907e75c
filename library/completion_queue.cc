#include "library/completion_queue.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <bit>

#include "library/completion.h"

millrace_queue::millrace_queue(size_t capacity, millrace::Descriptor event)
    : capacity_(capacity), slots_(std::bit_ceil(capacity)), event_(std::move(event)) {}

void millrace_queue::give_up() {
  given_up_ = true;
  for (const uint64_t end = posted_; taken_ < end; ++taken_) {
    abandon(slot(taken_));
  }
  drop_reference();
}

// Both post() and give_up() may come here for a slot, and at least one finds it filled.
void millrace_queue::abandon(Slot& place) {
  if (place.filled.exchange(false)) {
    millrace_release(place.outcome.loan);
    if (place.then.abandon != nullptr) {
      place.then.abandon(place.then.context);
    }
  }
}

bool millrace_queue::reserve() {
  size_t reserved = reserved_.load();
  while (reserved < capacity_) {
    if (reserved_.compare_exchange_weak(reserved, reserved + 1)) {
      ++references_;
      return true;
    }
  }
  return false;
}

void millrace_queue::cancel() {
  --reserved_;
  drop_reference();
}

void millrace_queue::post(const millrace_then& then, millrace::library::Outcome outcome) {
  Slot& place = slot(posted_++);
  place.then = then;
  place.outcome = std::move(outcome);
  place.filled = true;
  if (given_up_) {
    abandon(place);
  } else if (!announced_ && !announced_.exchange(true)) {
    eventfd_write(event_.get(), 1);
  }
  drop_reference();
}

size_t millrace_queue::run(int wait_ms) {
  using std::chrono::milliseconds, std::chrono::steady_clock;
  const auto deadline = steady_clock::now() + milliseconds(wait_ms);
  size_t count = run_filled();
  while (count == 0 && wait_ms != 0) {
    pollfd event{.fd = event_.get(), .events = POLLIN};
    const auto left = std::chrono::ceil<milliseconds>(deadline - steady_clock::now()).count();
    if (::poll(&event, 1, wait_ms < 0 ? -1 : static_cast<int>(std::max<int64_t>(left, 0))) <= 0) {
      break;
    }
    count = run_filled();
  }
  return count;
}

// It stops at what had been posted when it began, since callbacks make further calls. Whatever is
// filled after that point sets the event again.
size_t millrace_queue::run_filled() {
  eventfd_t ignored = 0;
  eventfd_read(event_.get(), &ignored);
  announced_ = false;
  size_t count = 0;
  for (const uint64_t end = posted_; taken_ < end && slot(taken_).filled; ++count) {
    Slot& next = slot(taken_++);
    const millrace_then then = next.then;
    const millrace::library::Outcome outcome = std::move(next.outcome);
    next.filled.store(false, std::memory_order_relaxed);
    --reserved_;
    millrace::library::call_back(then, outcome);
  }
  return count;
}

void millrace_queue::drop_reference() {
  if (--references_ == 0) {
    delete this;
  }
}
