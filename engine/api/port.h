#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/ids.h"
#include "core/base/result.h"
#include "core/io/disk.h"
#include "core/runtime/task.h"
#include "engine/api/appends.h"
#include "engine/api/catalog.h"
#include "engine/api/reads.h"

namespace millrace {

struct TopicSpec {
  std::string name;
  int32_t partition_count = 1;
  TopicOverrides overrides;
  int32_t replica_count = 1;
  /// Optional: the replicas of each partition, which then override both counts.
  std::vector<NodeList> assignment;
};

struct Growth {
  int32_t total = 0;                 ///< The number of partitions afterwards.
  std::vector<NodeList> assignment;  ///< Optional: the replicas of each new one.
};

struct PartitionId {
  Uuid topic;
  PartitionIndex index;
  friend auto operator<=>(const PartitionId&, const PartitionId&) = default;
};

enum class Election : uint8_t {
  kPreferred,  ///< Of the first replica, if that is in sync.
  kUnclean,    ///< Of any replica, for a partition without a leader. It can lose records.
};

struct Reassignment {
  PartitionId partition;
  std::optional<NodeList> replicas;  ///< None cancels the one that is under way.
  bool keeps_count = false;          ///< Refuses to change the number of replicas.
};

struct OverridesChange {
  std::set<std::string> names;  ///< Of the settings that the user has mentioned.

  /// Edits a topic's overrides, or refuses to. It may be called on another shard.
  std::function<Result<void>(TopicOverrides&)> apply;
};

struct OffsetQuery {
  enum class Kind {
    kStart,       ///< The first offset that can be read.
    kEnd,         ///< The high watermark.
    kAtOrAfter,   ///< The first record whose time is `time` or later.
    kLatestTime,  ///< The first record that has the largest time.
  };
  Kind kind = Kind::kEnd;
  Timestamp time;
};

/// One of `log.dirs`.
struct DirectoryUsage {
  std::string path;
  std::optional<DiskSpace> space;  ///< None if the directory is offline.
};

/// How far one of this node's replicas has come.
struct ReplicaStatus {
  struct Lag {
    NodeId follower;
    int64_t records = 0;
  };

  uint64_t key = 0;  ///< Of its PartitionRef.
  Offset high_watermark;
  std::vector<Lag> lags;  ///< On a leader, for each follower.
};

/// kInvalidName unless `name` is 1 to 249 of [A-Za-z0-9._-], and neither "." nor "..".
Result<void> check_topic_name(std::string_view name);

/// How a front reaches the whole engine from one shard. Only that shard may use it.
class Port {
 public:
  virtual ~Port() = default;

  /// Good until the caller next suspends.
  [[nodiscard]] virtual const Catalog& catalog() const = 0;
  /// Notified after each change to the catalog. A front may notify it too, to stop its own waiters.
  [[nodiscard]] virtual Signal& catalog_changed() = 0;

  /// Checks the batches and sends them on their way; Appends::finished() must follow. Once this
  /// has finished, they are ahead of whatever this shard submits later. When memory is short it
  /// is finished() that takes longer, so a front bounds what it has in flight.
  virtual Task<> submit(Appends& appends) = 0;

  /// Fills in the items from below the high watermark. release() must follow.
  virtual Task<> read(Reads& reads) = 0;

  /// Ends the loan of the extents.
  virtual Task<> release(Reads& reads) = 0;

  /// Drops all the reads. It must come before their end, and they can be used again afterwards.
  virtual Task<> clear(ParkedReads& parked) = 0;

  /// Yields kNoOffset if no record matches. Errors: kNotFound, kNotLeader, kIo, and
  /// kWatermarkUnknown until a new leader can vouch for all that its predecessor has committed.
  virtual Task<Result<TimedOffset>> find_offset(PartitionRef partition, OffsetQuery query) = 0;

  /// For the latest epoch that is not after `epoch`; the present one ends where the log does.
  /// Yields neither epoch nor offset for one that is negative or yet to come. Errors: kNotFound,
  /// kNotLeader, kIo.
  virtual Task<Result<EpochEnd>> find_epoch_end(PartitionRef partition, LeaderEpoch epoch) = 0;

  /// The size of this node's replica, leader or not. Errors: kNotFound, kIo.
  virtual Task<Result<uint64_t>> stored_bytes(PartitionRef partition) = 0;

  /// Those that this shard owns.
  virtual Task<std::vector<ReplicaStatus>> survey_replicas() = 0;

  /// In the order of PartitionRef::directory.
  virtual Task<std::vector<DirectoryUsage>> directories() = 0;

  /// Removes the records below `before`, for which kNoOffset means the high watermark. Yields the
  /// log's new start once that is durable on the in-sync replicas.
  ///
  /// Errors: kNotFound, kNotLeader, kOffsetOutOfRange, kPolicyViolation, kTimedOut, kNoSpace, kIo.
  virtual Task<Result<Offset>> delete_records(PartitionRef partition, Offset before) = 0;

  // The calls from here on work through any node of a cluster, and can also fail with
  // kUnavailable. The other nodes learn of a change a moment later.

  /// On success the topic is durable and in every shard's catalog. With `dry_run` it is only
  /// described, and has no id.
  ///
  /// Errors: kInvalidName, kAlreadyExists, kInvalidPartitionCount, kInvalidReplicaCount,
  /// kInvalidAssignment, kInvalidSetting, and others for failed storage.
  virtual Task<Result<std::shared_ptr<const Topic>>> create_topic(TopicSpec spec, bool dry_run) = 0;

  /// Raises the topic's number of partitions: all of the way, durably and in every
  /// shard's catalog, or not at all. With `dry_run` it is only checked.
  ///
  /// Errors: kNotFound, kInvalidPartitionCount, kInvalidName, kInvalidReplicaCount,
  /// kInvalidAssignment, and others for failed storage.
  virtual Task<Result<void>> add_partitions(Uuid id, Growth growth, bool dry_run) = 0;

  /// Applies `change` to the topic's overrides, with no other change in between. On success they
  /// are durable and in force on every shard. With `dry_run` they are only checked. A topic
  /// that was taken over from Kafka keeps every record until a change names its cleanup.policy,
  /// retention.ms or retention.bytes.
  ///
  /// Errors: kNotFound, kInvalidSetting, those of `change`, and others for failed storage.
  virtual Task<Result<void>> alter_topic(Uuid id, OverridesChange change, bool dry_run) = 0;

  /// Removes the topic and its files. Errors: kNotFound, and others for failed storage.
  virtual Task<Result<void>> delete_topic(Uuid id) = 0;

  /// Yields an outcome for each partition, once it has its new leader.
  ///
  /// Errors: kNotFound, kElectionNotNeeded, kNoCandidate, kTimedOut.
  virtual Task<std::vector<Result<void>>> elect_leaders(std::vector<PartitionId> partitions,
                                                        Election election) = 0;

  /// Yields an outcome for each move, once it has begun. It is over when the partition's
  /// Replication has no target.
  ///
  /// Errors: kNotFound, kInvalidAssignment, kInvalidReplicaCount, kNotReassigning.
  virtual Task<std::vector<Result<void>>> reassign(std::vector<Reassignment> moves) = 0;

  /// An id for an idempotent producer, which this cluster has never given out before.
  virtual Task<Result<ProducerId>> new_producer_id() = 0;
};

}  // namespace millrace
