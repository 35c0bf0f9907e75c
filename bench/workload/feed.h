#pragma once

#include <memory>
#include <span>
#include <vector>

#include "bench/workload/batch_maker.h"

namespace millrace::bench {

/// Decides what one producer sends to one leader, and when. No I/O and no clock.
class Feed {
 public:
  /// What real clients keep in flight.
  static constexpr size_t kClientWindow = 5;
  /// Wide enough that whole batches leave on schedule while the broker is slow.
  static constexpr size_t kOpenWindow = 256;

  virtual ~Feed() = default;

  /// How many requests may be in flight.
  [[nodiscard]] virtual size_t window() const { return kClientWindow; }

  /// When the next request should go: the start if there is no schedule, and kNever if there is no
  /// more to send.
  [[nodiscard]] virtual Instant due() = 0;

  /// Replaces `lots` with those of the request that is due, each for another partition.
  virtual void take(Instant now, std::vector<Lot>& lots) = 0;
};

/// Where a feed stands among those of a run.
struct Seat {
  size_t producer = 0;
  size_t teams = 1;                            ///< See Workload::teams().
  std::span<const PartitionIndex> partitions;  ///< The leader's.
};

/// Producers are staggered in time and over the partitions, so that their sum is even in both. The
/// arguments must outlive the feed.
std::unique_ptr<Feed> make_feed(const Workload& workload, const KeySpace& keys, const Seat& seat,
                                Instant start);

/// Sends this producer's part of `quotas`, which are records by partition, as fast as it may.
std::unique_ptr<Feed> make_quota_feed(const Workload& workload, std::span<const uint64_t> quotas,
                                      const Seat& seat, Instant start);

}  // namespace millrace::bench
