#pragma once

#include <cstdint>

#include "core/base/binary.h"
#include "core/base/ids.h"
#include "engine/api/port.h"
#include "engine/replication/isr_tracker.h"

namespace millrace {

// What a follower's shard and a leader's say to each other. A fetch is a FetchHeader and any number
// of FetchEntries. A reply is a ReplyHeader, its ReplyEntries, and their batches in that order.
//
// A follower names a partition once, with a ticket that stands for it from then on. Afterwards only
// what has changed is mentioned, by either side.

constexpr uint16_t kFetchVersion = 1;

struct FetchLimits {
  uint32_t bytes_min = 1;
  uint32_t partition_bytes_max = 0;
  uint32_t bytes_max = 0;
  uint32_t wait_ms = 0;  ///< A reply comes after this long, even an empty one.
};

struct FetchHeader {
  uint16_t version = kFetchVersion;
  NodeEpoch life;
  uint32_t replies = 0;  ///< How many more the leader may send.
  FetchLimits limits;

  void fields(auto visit) {
    visit(version, life.value, replies, limits.bytes_min, limits.partition_bytes_max,
          limits.bytes_max, limits.wait_ms);
  }
};

struct FetchEntry {
  enum class Kind : uint8_t { kFollow, kProgress, kForget };

  Kind kind = Kind::kProgress;
  uint32_t ticket = 0;
  Progress progress;

  // Only for kFollow.
  PartitionId partition;
  LeaderEpoch epoch = kNoEpoch;  ///< The leader's, as the follower knows it.
  EpochEnd end;                  ///< Of the follower's log. An empty one has no epoch.
  uint8_t garbled = 0;           ///< What the leader last sent from there failed its checks.

  void fields(auto visit) {
    visit(kind, ticket, progress.durable.value, progress.start.value);
    if (kind == Kind::kFollow) {
      visit(partition.topic.high, partition.topic.low, partition.index.value, epoch.value,
            end.epoch.value, end.offset.value, garbled);
    }
  }
};

struct ReplyHeader {
  uint16_t version = kFetchVersion;
  uint32_t entries = 0;

  void fields(auto visit) { visit(version, entries); }
};

struct ReplyEntry {
  /// All but kBatches end the ticket.
  enum class Kind : uint8_t {
    kBatches,
    kDiverged,  ///< `end` is Leadership::divergence().
    kMoved,     ///< `size` is the shard to ask.
    kRefused,   ///< The node does not lead the partition in that epoch, or not yet.
  };

  static constexpr size_t kBytes = 45;

  Kind kind = Kind::kRefused;
  uint32_t ticket = 0;
  uint32_t size = 0;  ///< Of the batches.
  EpochEnd end;       ///< Where the leader's log goes on after them, and in which epoch they end.
  Offset log_start;
  Offset high_watermark;
  Offset gaps_end;  ///< Only offsets below this may be missing from the leader's log.

  void fields(auto visit) {
    visit(kind, ticket, size, end.epoch.value, end.offset.value, log_start.value,
          high_watermark.value, gaps_end.value);
  }
};

}  // namespace millrace
