#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "library/appender.h"
#include "library/inbox.h"
#include "library/lender.h"

namespace millrace::library {

/// Where any thread's calls reach one shard. It is made and destroyed there.
class Desk {
 public:
  /// Called on the shard, and kept until its task has finished.
  using Work = std::function<Task<Outcome>(Desk&)>;

  enum class Limit { kApplies, kWaived };

  static Result<std::unique_ptr<Desk>> make(Home home);

  // For any thread.

  [[nodiscard]] Appender& appender() { return appender_; }

  /// If this succeeds, the completion follows. One thread's calls start in their order.
  [[nodiscard]] Outcome accept(Work work, const millrace_then& then, Limit limit);

  /// Also after stop().
  void give_back(std::unique_ptr<millrace_loan> loan);

  // For the shard.

  [[nodiscard]] Home home() const { return home_; }
  [[nodiscard]] Lender& lender() { return lender_; }

  /// Refuses further calls, and finishes those that it has.
  Task<> stop();

 private:
  struct Call {
    Work work;
    millrace_then then;
    Call* following = nullptr;
  };

  static constexpr size_t kStopping = size_t{1} << 63;

  Desk(Home home, Descriptor calls_event, Descriptor appends_event);

  Task<> run();
  Task<> carry_out(std::unique_ptr<Call> call);

  const Home home_;
  const size_t calls_max_;
  Appender appender_;
  Lender lender_;
  Doorbell doorbell_;
  Inbox<Call> calls_;
  Inbox<millrace_loan> returns_;
  std::atomic<size_t> open_calls_{0};  ///< With kStopping.
  Gate tasks_;
};

}  // namespace millrace::library
