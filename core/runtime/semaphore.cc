#include "core/runtime/semaphore.h"

namespace millrace {

Task<Semaphore::Permit> Semaphore::acquire(size_t units, Line line) {
  MR_ASSERT(units <= capacity_);
  if (!is_awaited() && units <= available_) {
    available_ -= units;
  } else {
    Claim claim;
    claim.units = units;
    line == Line::kInOrder ? in_order_.push_back(claim) : newest_first_.push_front(claim);
    Waiter granted(scheduler_, &claim.waiter, kNever);
    co_await granted;
  }
  co_return Permit(*this, units);
}

void Semaphore::release(size_t units) {
  available_ += units;
  while (is_awaited()) {
    const bool takes_newest = in_order_.empty() || (favours_newest_ && !newest_first_.empty());
    IntrusiveList<Claim>& line = takes_newest ? newest_first_ : in_order_;
    if (line.front().units > available_) {
      break;
    }
    Claim& claim = line.pop_front();
    favours_newest_ = !takes_newest;
    available_ -= claim.units;
    scheduler_.wake(claim.waiter.front());
  }
}

}  // namespace millrace
