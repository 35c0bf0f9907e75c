#pragma once

#include <compare>
#include <cstdint>

namespace millrace {

/// An integer that mixes with no other kind of integer.
template <class Tag, class Integer>
struct Id {
  Integer value{};
  friend constexpr auto operator<=>(Id, Id) = default;
};

using ShardId = Id<struct ShardTag, uint32_t>;
using NodeId = Id<struct NodeTag, int32_t>;
using PartitionIndex = Id<struct PartitionTag, int32_t>;
using LeaderEpoch = Id<struct LeaderEpochTag, int32_t>;
/// Rises each time that a node registers with its cluster.
using NodeEpoch = Id<struct NodeEpochTag, int64_t>;
using ProducerId = Id<struct ProducerTag, int64_t>;
/// In the host's byte order.
using Ipv4 = Id<struct Ipv4Tag, uint32_t>;

/// A record's number in its partition.
using Offset = Id<struct OffsetTag, int64_t>;
constexpr Offset operator+(Offset offset, int64_t records) {
  return {offset.value + records};
}
constexpr int64_t operator-(Offset later, Offset earlier) {
  return later.value - earlier.value;
}

/// Milliseconds since 1970, as records carry them.
using Timestamp = Id<struct TimestampTag, int64_t>;

constexpr Offset kNoOffset{-1};
constexpr Offset kLastOffset{INT64_MAX};
constexpr Timestamp kNoTimestamp{-1};
constexpr LeaderEpoch kNoEpoch{-1};
constexpr ProducerId kNoProducer{-1};
constexpr NodeId kNoNode{-1};

struct TimedOffset {
  Offset offset = kNoOffset;
  Timestamp timestamp = kNoTimestamp;
  friend bool operator==(const TimedOffset&, const TimedOffset&) = default;
};

/// The records of one leader epoch come before `offset`, and those of later ones from there on.
struct EpochEnd {
  LeaderEpoch epoch = kNoEpoch;
  Offset offset = kNoOffset;
  friend bool operator==(const EpochEnd&, const EpochEnd&) = default;
};

}  // namespace millrace
