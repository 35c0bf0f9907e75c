#pragma once

#include <map>
#include <vector>

#include "bench/report/usage.h"
#include "bench/rig/target.h"

namespace millrace::bench {

/// Tells what a target and its drives have done since a moment. The references must outlive it.
class Meter {
 public:
  /// `drives` has what is known of them beforehand.
  Meter(const Target& target, const std::vector<DriveUse>& drives)
      : target_(target), drives_(drives) {}

  void reset() { before_ = read(); }
  [[nodiscard]] Usage usage() const;

 private:
  struct NodeDials {
    std::vector<ShardCounters> counters;
    std::map<size_t, Duration> cpu_times;  ///< By shard.
  };

  struct Dials {
    Instant time{};
    std::vector<NodeDials> nodes;
    std::vector<std::optional<Traffic>> traffic;
    std::optional<uint64_t> written_bytes;
  };

  [[nodiscard]] Dials read() const;

  const Target& target_;
  const std::vector<DriveUse>& drives_;
  Dials before_;
};

}  // namespace millrace::bench
