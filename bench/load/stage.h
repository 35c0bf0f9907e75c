#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bench/workload/feed.h"
#include "core/io/network.h"

namespace millrace::bench {

struct Leader {
  Endpoint endpoint;
  std::vector<PartitionIndex> partitions;  ///< Sorted.
};

/// A topic that is ready for load.
struct Topic {
  std::string name;
  std::vector<Leader> leaders;
  std::vector<Offset> first_offsets;  ///< By partition: where the load's records will start.
};

/// One stretch of load on a topic. A run is a series of them.
struct Stage {
  const Workload& workload;  ///< It may have no producers.
  const KeySpace& keys;
  const Topic& topic;

  // Each of these is by partition.
  std::vector<uint64_t> quotas;    ///< If given, the stage ends once so many records are written.
  std::vector<Offset> read_from;   ///< Needed if there are consumers.
  std::vector<Offset> read_until;  ///< If given, the stage ends once all before them is read.

  /// If not, it ends when its work is done, and has no warm-up.
  [[nodiscard]] bool is_timed() const { return quotas.empty() && read_until.empty(); }

  [[nodiscard]] std::unique_ptr<Feed> feed(const Seat& seat, Instant start) const {
    return quotas.empty() ? make_feed(workload, keys, seat, start)
                          : make_quota_feed(workload, quotas, seat, start);
  }
};

}  // namespace millrace::bench
