#pragma once

#include <cstdint>
#include <string>

#include "core/base/result.h"

namespace millrace::bench {

/// Keeps a reserve free on the filesystem that a broker writes to: half of what was free at first,
/// and at most 4 GiB.
class DiskGuard {
 public:
  /// kNoSpace if there is too little for any run.
  static Result<DiskGuard> watch(std::string directory);

  [[nodiscard]] bool is_filling() const;

  /// Waits, for a bounded time, while a deleted topic's files are still going away.
  [[nodiscard]] Result<void> await_room() const;

 private:
  DiskGuard(std::string directory, uint64_t free_bytes);

  std::string directory_;
  uint64_t first_free_bytes_;
  uint64_t reserve_bytes_;
};

}  // namespace millrace::bench
