#include "core/runtime/semaphore.h"

namespace millrace {

Task<Semaphore::Permit> Semaphore::acquire(size_t units, Place place) {
  MR_ASSERT(units <= capacity_);
  if ((claims_.empty() || place == Place::kFirst) && units <= available_) {
    available_ -= units;
  } else {
    Claim claim;
    claim.units = units;
    place == Place::kFirst ? claims_.push_front(claim) : claims_.push_back(claim);
    Waiter granted(scheduler_, &claim.waiter, kNever);
    co_await granted;
  }
  co_return Permit(*this, units);
}

void Semaphore::release(size_t units) {
  available_ += units;
  while (!claims_.empty() && claims_.front().units <= available_) {
    Claim& claim = claims_.pop_front();
    available_ -= claim.units;
    scheduler_.wake(claim.waiter.front());
  }
}

}  // namespace millrace
