#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/result.h"

namespace millrace::bench {

/// Bounds what a run may write to each data directory: to half of what was free at first, or to a
/// given size. Even then it keeps that half or 4 GiB free, whichever is less.
class DiskGuard {
 public:
  /// kNoSpace if there is too little for any run.
  static Result<DiskGuard> watch(const std::vector<std::string>& directories,
                                 std::optional<uint64_t> bytes_max);

  /// Counts from now on, so that a broker's journals are no part of it. kNoSpace if hardly anything
  /// is left.
  Result<void> begin_run();

  [[nodiscard]] bool is_filling() const;

  /// What may be written to the tightest of them. The maximum if there are none.
  [[nodiscard]] uint64_t room_bytes() const;

  /// Waits, for a bounded time, while a deleted topic's files are still going away.
  void await_reclaim() const;

 private:
  struct Allowance {
    std::string directory;
    uint64_t bytes_max = 0;
    uint64_t reserve_bytes = 0;
    uint64_t free_bytes = 0;  ///< When the run began.

    [[nodiscard]] uint64_t room_bytes() const {
      return std::min(bytes_max, free_bytes - std::min(free_bytes, reserve_bytes));
    }
  };

  std::vector<Allowance> allowances_;
};

}  // namespace millrace::bench
