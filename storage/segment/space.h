#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/io/shard_context.h"
#include "core/runtime/signal.h"
#include "storage/options.h"
#include "storage/segment/tail.h"

namespace millrace {

/// One store's view of the free space in its directory. It has appends refused while there is still
/// room for all that was accepted, so that the node's own writes never fill the disk.
///
/// Against others who do, shard 0 keeps a ballast file. It gives up half when space runs out, for
/// the checkpoints and metadata without which nothing could be deleted. The rest is for a start.
class Space {
 public:
  static constexpr std::string_view kBallastFile = "millrace.reserve";

  /// How long to wait before repeating a step that found no room.
  static constexpr std::chrono::milliseconds kRetry{250};

  Space(ShardContext& shard, const StoreOptions& options, const TailCache& tails);

  Task<Result<void>> measure();

  /// Measures regularly. Finishes after stop(), or with the error of a directory that has gone.
  Task<Result<void>> run();
  void stop();

  /// Set while appends are to be refused.
  [[nodiscard]] const std::optional<Error>& shortage() const { return shortage_; }

  /// Set while appends that were accepted are waiting for room too.
  [[nodiscard]] const std::optional<Error>& stall() const { return stall_; }

  /// Whether little more can be written before appends are refused.
  [[nodiscard]] bool is_tight() const {
    return allowance_ < static_cast<int64_t>(margin_ / options_.shard_count);
  }

  /// Accounts for an append.
  void take(size_t bytes) {
    allowance_ -= static_cast<int64_t>(bytes);
    if (allowance_ < measure_below_) [[unlikely]] {
      running_low();
    }
  }

  /// How much a segment may reserve: `needed`, and up to `wanted` while there is plenty. kNoSpace
  /// if that would take the room for checkpoints.
  Task<Result<uint64_t>> grant(uint64_t needed, uint64_t wanted);

  /// For a step that has failed with kNoSpace, and will be repeated after kRetry.
  void ran_out();

  size_t log_count = 0;

  /// Called when shortage() or stall() has been set.
  std::function<void()> on_shortage = [] {};

 private:
  void running_low();
  void refuse_appends();
  [[nodiscard]] uint64_t wanted_ballast() const;
  Task<Result<void>> resize_ballast(uint64_t bytes);

  ShardContext& shard_;
  const StoreOptions& options_;
  const TailCache& tails_;
  Signal wanted_;
  bool stopping_ = false;
  uint64_t ballast_bytes_ = 0;

  uint64_t available_ = 0;
  uint64_t margin_ = 0;    ///< What appends leave free, and half of the ballast.
  int64_t allowance_ = 0;  ///< What this shard may still append, by the last measurement.
  int64_t measure_below_ = 0;
  Instant stalled_until_ = Instant::min();
  std::optional<Error> shortage_;
  std::optional<Error> stall_;
};

/// For a small write that leads to free space. On a disk that has just filled up, it repeats
/// `attempt` until the ballast has had time to go.
template <class Attempt>
Task<Result<void>> once_ballast_is_gone(Scheduler& scheduler, const Attempt& attempt) {
  constexpr std::chrono::seconds kPatience{5};
  const Instant deadline = scheduler.now() + kPatience;
  while (true) {
    const Task<Result<void>> task = attempt();
    Result<void> outcome = co_await task;
    if (!outcome.failed_with(ErrorCode::kNoSpace) || scheduler.now() >= deadline) {
      co_return outcome;
    }
    co_await scheduler.sleep_for(Space::kRetry);
  }
}

}  // namespace millrace
