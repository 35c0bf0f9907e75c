#include "storage/log/upkeep.h"

#include <algorithm>
#include <utility>

namespace millrace {

Task<bool> Rounds::next(Duration pause) {
  const Instant due = scheduler_.now() + pause;
  while (!stopping_ && !std::exchange(woken_, false) && scheduler_.now() < due) {
    co_await changed_.wait_until(due);
  }
  co_return !stopping_;
}

Task<Result<void>> Pacer::pace(uint64_t bytes) {
  Scheduler& scheduler = log_.context.shard.scheduler;
  if (bytes_per_second_ > 0) {
    // The time that the work took counts towards its share, but is not saved up for a burst.
    const Duration share = Duration(std::chrono::seconds(1)) * bytes / bytes_per_second_;
    const Instant now = scheduler.now();
    due_ = due_ == Instant::min() ? now + share : std::max(due_ + share, now);
  }
  while (!log_.is_stopped() && scheduler.now() < due_) {
    const Instant due = due_;
    co_await log_.changed.wait_until(due);
  }
  co_return log_.is_stopped() ? Error{ErrorCode::kClosed, "the log has stopped"} : Result<void>{};
}

}  // namespace millrace
