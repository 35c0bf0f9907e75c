#include "library/desk.h"

namespace millrace::library {
namespace {

/// About what a call that waits takes up.
constexpr size_t kCallBytes = 4 * kKiB;

}  // namespace

Result<std::unique_ptr<Desk>> Desk::make(Home home) {
  Result<Descriptor> calls_event = make_event();
  MR_TRY(calls_event);
  Result<Descriptor> appends_event = make_event();
  MR_TRY(appends_event);
  return std::unique_ptr<Desk>(new Desk(home, std::move(*calls_event), std::move(*appends_event)));
}

Desk::Desk(Home home, Descriptor calls_event, Descriptor appends_event)
    : home_(home),
      calls_max_(home.shard.buffers.budget() / 8 / kCallBytes),
      appender_(home, std::move(appends_event)),
      lender_(home),
      doorbell_(home.shard, std::move(calls_event)),
      tasks_(home.shard.scheduler) {
  this_shard = &home.shard;
  tasks_.spawn(run());
}

Outcome Desk::accept(Work work, const millrace_then& then, Limit limit) {
  auto call = std::make_unique<Call>(Call{std::move(work), then});
  size_t open = open_calls_;
  do {
    if ((open & kStopping) != 0) {
      return engine_closed();
    }
    if (open >= calls_max_ && limit == Limit::kApplies) {
      return {MILLRACE_OVERLOADED,
              fmt::format("the shard has {} calls in flight; try again when some have finished, or "
                          "give the engine more memory",
                          open)};
    }
  } while (!open_calls_.compare_exchange_weak(open, open + 1));
  calls_.put(std::move(call));
  doorbell_.ring();
  return {};
}

void Desk::give_back(std::unique_ptr<millrace_loan> loan) {
  returns_.put(std::move(loan));
  doorbell_.ring();
}

Task<> Desk::stop() {
  open_calls_ |= kStopping;
  lender_.close();
  doorbell_.ring();
  co_await appender_.stop();
  co_await tasks_.drain();
  co_await doorbell_.stop();
  lender_.recall_files();
}

Task<> Desk::run() {
  const auto has_work = [this] {
    return !calls_.empty() || !returns_.empty() || open_calls_ == kStopping;
  };
  while (open_calls_ != kStopping) {
    co_await doorbell_.until(has_work);
    returns_.take_all([this](auto loan) { lender_.take_back(std::move(loan)); });
    calls_.take_all([this](auto call) { tasks_.spawn(carry_out(std::move(call))); });
    co_await home_.shard.scheduler.yield();  // A callback may have made the next call already.
  }
}

Task<> Desk::carry_out(std::unique_ptr<Call> call) {
  const Task<Outcome> task = call->work(*this);
  Outcome outcome = co_await task;
  if (--open_calls_ == kStopping) {
    doorbell_.ring();
  }
  complete(call->then, std::move(outcome));
}

}  // namespace millrace::library
