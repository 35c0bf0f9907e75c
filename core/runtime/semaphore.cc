#include "core/runtime/semaphore.h"

namespace millrace {

Task<Semaphore::Permit> Semaphore::acquire(size_t units, Line line, Patience* patience) {
  MR_ASSERT(units <= capacity_);
  if (patience != nullptr && patience->has_ended_) {
    co_return Permit();
  }
  if (!is_awaited() && units <= available_) {
    available_ -= units;
    co_return Permit(*this, units);
  }
  Claim claim;
  claim.units = units;
  claim.patience = patience;
  if (patience != nullptr) {
    patience->owner_ = this;
    patience->claim_ = &claim;
  }
  line == Line::kInOrder ? in_order_.push_back(claim) : newest_first_.push_front(claim);
  Waiter settled(scheduler_, &claim.waiter, kNever);
  co_await settled;
  if (!claim.is_granted) {
    co_return Permit();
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
    Claim& claim = line.front();
    favours_newest_ = !takes_newest;
    available_ -= claim.units;
    claim.is_granted = true;
    settle(claim);
  }
}

void Semaphore::settle(Claim& claim) {
  claim.unlink();
  if (claim.patience != nullptr) {
    claim.patience->claim_ = nullptr;
  }
  scheduler_.wake(claim.waiter.front());
}

void Semaphore::Patience::end() {
  has_ended_ = true;
  if (claim_ != nullptr) {
    owner_->settle(*claim_);
    owner_->release(0);  // It may have held up smaller ones.
  }
}

}  // namespace millrace
