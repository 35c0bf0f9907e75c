#include "core/runtime/scheduler.h"

namespace millrace {

void Scheduler::wake(Waiter& waiter) {
  if (waiter.timer_ != Waiter::kNoTimer) {
    remove_timer(waiter);
  }
  ready_.push_back(waiter);
}

void Scheduler::run() {
  ready_.take_all(next_turn_);
  if (!timers_.empty()) {
    const Instant now = clock_.now();
    while (!timers_.empty() && timers_.front()->deadline_ <= now) {
      wake(*timers_.front());
    }
  }
  while (!ready_.empty()) {
    ready_.pop_front().coroutine_.resume();
  }
}

Instant Scheduler::next_deadline() const {
  if (!ready_.empty() || !next_turn_.empty()) {
    return Instant::min();
  }
  return timers_.empty() ? kNever : timers_.front()->deadline_;
}

void Scheduler::add_timer(Waiter& waiter) {
  timers_.push_back(&waiter);
  settle_timer(waiter, timers_.size() - 1);
}

void Scheduler::remove_timer(Waiter& waiter) {
  Waiter& last = *timers_.back();
  timers_.pop_back();
  if (&last != &waiter) {
    settle_timer(last, waiter.timer_);
  }
  waiter.timer_ = Waiter::kNoTimer;
}

// `place` is vacant. Moves the vacancy up or down the heap to where `waiter` belongs.
void Scheduler::settle_timer(Waiter& waiter, size_t place) {
  const auto fill_from = [&](size_t other) {
    timers_[place] = timers_[other];
    timers_[place]->timer_ = place;
    place = other;
  };
  while (place > 0 && waiter.deadline_ < timers_[(place - 1) / 2]->deadline_) {
    fill_from((place - 1) / 2);
  }
  for (size_t child = 2 * place + 1; child < timers_.size(); child = 2 * place + 1) {
    if (child + 1 < timers_.size() && timers_[child + 1]->deadline_ < timers_[child]->deadline_) {
      ++child;
    }
    if (waiter.deadline_ <= timers_[child]->deadline_) {
      break;
    }
    fill_from(child);
  }
  timers_[place] = &waiter;
  waiter.timer_ = place;
}

}  // namespace millrace
