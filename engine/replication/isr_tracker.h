#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <vector>

#include "core/base/time.h"
#include "engine/replication/posting.h"

namespace millrace {

/// Where a follower's log stands. It is known to agree with the leader's.
struct Progress {
  Offset durable = kNoOffset;
  Offset start = kNoOffset;

  friend bool operator==(const Progress&, const Progress&) = default;
};

/// One leader's account, in one epoch, of who is in sync and what is committed. No I/O and no
/// clock: the caller supplies `now`.
class IsrTracker {
 public:
  /// Under load the high watermark would stay just ahead of a follower that has all but caught up.
  /// One that is no further behind than this holds it back, for as long, in order to be admitted.
  static constexpr Duration kJoiningTime = std::chrono::milliseconds(250);

  struct Start {
    NodeId self;
    Offset log_end;
    Offset high_watermark;
    Duration lag_max{0};
  };

  /// `peers` must outlive the tracker, and may change between calls.
  IsrTracker(const Start& start, const Peers& peers)
      : self_(start.self),
        epoch_start_(start.log_end),
        high_watermark_(start.high_watermark),
        lag_max_(start.lag_max),
        peers_(peers) {}

  void on_posting(const Posting& posting, Instant now);

  /// False, and nothing is noted, unless `node` has a replica and has not been seen in a later
  /// life.
  bool on_progress(NodeId node, NodeEpoch life, Progress progress, Offset log_end, Instant now);

  /// Raises the high watermark as far as it may go, given the leader's own durable end.
  Offset advance(Offset durable, Instant now);

  /// The change to ask for, if one is due and none is under way.
  std::optional<IsrChange> propose(Offset log_end, Instant now);

  [[nodiscard]] bool has_enough_in_sync() const { return in_sync_count_ >= in_sync_min_; }

  /// Until then an earlier leader may have committed more than this one knows of.
  [[nodiscard]] bool knows_high_watermark() const { return high_watermark_ >= epoch_start_; }

  /// Whether every follower that is in sync has deleted the records before `offset`.
  [[nodiscard]] bool all_start_from(Offset offset) const;

  /// Calls `visit` with each follower, and where its log is known to reach.
  void for_each_follower(const auto& visit) const {
    for (const Follower& follower : followers_) {
      visit(follower.id,
            std::max(follower.progress.durable, follower.in_sync ? high_watermark_ : kNoOffset));
    }
  }

 private:
  struct Follower {
    NodeId id;
    NodeEpoch life{-1};
    Progress progress;
    bool in_sync = false;                   ///< As the cluster's metadata has it.
    bool proposed = false;                  ///< It may be in sync there by now.
    Instant caught_up_at = Instant::min();  ///< When the log last ended at what it now holds.
    Offset goal = kNoOffset;                ///< Where the log ended at `goal_set_at`.
    Instant goal_set_at = Instant::min();
    Instant joining_until = Instant::min();
  };

  [[nodiscard]] bool is_welcome(const Follower& follower) const;
  [[nodiscard]] bool belongs_in_sync(const Follower& follower, Instant now) const;

  NodeId self_;
  Offset epoch_start_;
  Offset high_watermark_;
  Duration lag_max_;
  const Peers& peers_;

  int64_t version_ = -1;
  size_t in_sync_count_ = 0;
  size_t in_sync_min_ = 1;
  bool pending_ = false;  ///< A change to `version_` has been asked for.
  std::vector<Follower> followers_;
};

}  // namespace millrace
