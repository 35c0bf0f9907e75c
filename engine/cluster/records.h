#pragma once

#include <fmt/format.h>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <charconv>
#include "engine/api/port.h"
#include "engine/cluster/record_codec.h"
#include "engine/metadata/metadata_store.h"

namespace millrace {

// What a cluster keeps in its shared store, and under which keys.

constexpr std::string_view kClusterKey = "/cluster/id";
/// Ephemeral: a ControllerClaim.
constexpr std::string_view kControllerKey = "/controller";
/// Its version is the controller's epoch.
constexpr std::string_view kControllerEpochKey = "/controller_epoch";
/// Ephemeral: a Registration for each node that runs.
constexpr std::string_view kNodesKey = "/brokers/ids";
/// One for each node that has ever run. Its version is the node's epoch.
constexpr std::string_view kMembersKey = "/brokers/members";
/// A StartMark for each node that has ever finished a start.
constexpr std::string_view kStartsKey = "/brokers/starts";
/// A TopicEntry under each name.
constexpr std::string_view kTopicsKey = "/brokers/topics";
/// Rewritten with each change to a TopicEntry, whose own version starts anew with a namesake.
constexpr std::string_view kTopicsTurnKey = "/brokers/topics_turn";
constexpr std::string_view kStatesKey = "/brokers/partitions";
constexpr std::string_view kTombstonesKey = "/brokers/deleted";

inline std::string key_under(std::string_view parent, const auto& name) {
  return fmt::format("{}/{}", parent, name);
}

inline std::string state_key(PartitionId id) {
  return fmt::format("{}/{}.{}", kStatesKey, id.topic.text(), id.index.value);
}

/// The number that a key is named for; -1 if it is none.
inline int32_t number_in(std::string_view name) {
  int32_t number = -1;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return number;
}

template <class Record>
struct Versioned {
  Record record;
  int64_t version = 0;
};

enum class NodeStatus : uint8_t {
  kStarting,  ///< It has yet to say which of its replicas cannot be trusted.
  kServing,
  kStopping,
};

struct Registration {
  static constexpr std::string_view kMagic = "MRND";
  void fields(auto visit) { visit(epoch, status, clients, peers, shard_count, rack); }

  NodeEpoch epoch;
  NodeStatus status = NodeStatus::kStarting;
  FrontAddresses clients;
  Endpoint peers;
  uint32_t shard_count = 1;
  std::string rack;

  friend bool operator==(const Registration&, const Registration&) = default;
};

using Registrations = std::map<NodeId, Registration>;

struct StartMark {
  static constexpr std::string_view kMagic = "MRST";
  void fields(auto visit) { visit(life); }

  NodeEpoch life{-1};
};

struct ControllerClaim {
  static constexpr std::string_view kMagic = "MRCT";
  void fields(auto visit) { visit(node, epoch); }

  NodeId node = kNoNode;
  int64_t epoch = 0;
};

struct TopicEntry {
  static constexpr std::string_view kMagic = "MRTE";
  void fields(auto visit) { visit(id, epoch_before, overrides, assignment); }

  Uuid id;
  LeaderEpoch epoch_before = kNoEpoch;  ///< That of records which it had before it joined.
  TopicOverrides overrides;
  std::vector<NodeList> assignment;  ///< Where each partition began. Its state says where it is.
};

/// A replica that was to hold every committed record, and may have lost some.
struct Survivor {
  void fields(auto visit) { visit(node, end); }

  NodeId node;
  EpochEnd end;

  friend bool operator==(const Survivor&, const Survivor&) = default;
};

enum class Wish : uint8_t { kNone, kPreferredLeader, kUncleanLeader };

/// The controller makes it, and elects. The leader changes who is in sync, each node takes its own
/// replica out, and an administrator sets the target and the wish: each by compare-and-set.
struct PartitionState : Replication {
  static constexpr std::string_view kMagic = "MRPS";
  void fields(auto visit) {
    visit(leader, epoch, leader_life, replicas, in_sync, in_sync_min, eligible, survivors, offline,
          origin, target, wish);
  }

  NodeEpoch leader_life;  ///< The leader's epoch as a node, when it was elected.
  uint32_t in_sync_min = 1;
  std::vector<Survivor> survivors;
  Wish wish = Wish::kNone;

  friend bool operator==(const PartitionState&, const PartitionState&) = default;
};

/// Records are deleted only on this evidence, never because a topic's entry is missing.
struct Tombstone {
  static constexpr std::string_view kMagic = "MRTS";
  void fields(auto visit) { visit(states_left, nodes); }

  int32_t states_left = 0;  ///< The controller has yet to remove those of this many partitions.
  NodeList nodes;           ///< Those that have yet to remove their replicas.
};

/// None if there is no such key.
inline Task<Result<std::optional<MetadataEntry>>> get_if_present(MetadataStore& store,
                                                                 std::string key) {
  auto entry = co_await store.get(std::move(key));
  if (entry.failed_with(ErrorCode::kNotFound)) {
    co_return std::optional<MetadataEntry>();
  }
  MR_CO_TRY(entry);
  co_return std::optional(std::move(*entry));
}

/// Raises the version of a key that may not exist yet, and whose value means nothing.
struct Bump {
  [[nodiscard]] int64_t next_version() const { return change.expected_version.value_or(-1) + 1; }

  MetadataChange change;
};

inline Task<Result<Bump>> prepare_bump(MetadataStore& store, std::string key) {
  const auto entry = co_await get_if_present(store, key);
  MR_CO_TRY(entry);
  Bump bump{{.key = std::move(key), .value = ""}};
  if (*entry) {
    bump.change.expected_version = (*entry)->version;
  }
  co_return bump;
}

inline Task<Result<void>> commit_one(MetadataStore& store, MetadataChange change) {
  return store.commit({std::move(change)});
}

}  // namespace millrace
