#include "engine/controller/topic_rules.h"

#include <algorithm>

#include "storage/recovery/partition_directory.h"

namespace millrace {
namespace {

constexpr size_t kNameBytesMax = 249;
constexpr size_t kDirectoryNameBytesMax = 255;

}  // namespace

Result<void> check_topic_name(std::string_view name) {
  constexpr std::string_view kLegal =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
  if (name.empty() || name.size() > kNameBytesMax || name == "." || name == ".." ||
      name.find_first_not_of(kLegal) != std::string_view::npos) {
    return make_error(ErrorCode::kInvalidName,
                      "a topic's name is 1 to {} ASCII letters, digits, '.', '_' and '-', and is "
                      "neither \".\" nor \"..\"",
                      kNameBytesMax);
  }
  return {};
}

Topic make_topic(std::string name, Uuid id, TopicOverrides overrides, const Settings& settings) {
  return {.name = std::move(name),
          .id = id,
          .overrides = std::move(overrides),
          .settings = settings,
          .rules = BatchRules::from(settings)};
}

Result<void> check_growth(std::string_view name, int32_t present, int32_t total, size_t existing,
                          const Settings& settings) {
  if (total <= present) {
    return present == 0
               ? make_error(ErrorCode::kInvalidPartitionCount,
                            "a topic needs at least one partition")
               : make_error(ErrorCode::kInvalidPartitionCount,
                            "topic {} has {} partitions, and their number can only be raised", name,
                            present);
  }
  if (partition_name(name, {total - 1}).size() > kDirectoryNameBytesMax) {
    return make_error(ErrorCode::kInvalidName,
                      "the name is too long for the directories of {} partitions; shorten it",
                      total);
  }
  const auto limit = static_cast<size_t>(settings.number(Setting::kMaxPartitions));
  if (existing + (total - present) > limit) {
    return make_error(ErrorCode::kInvalidPartitionCount,
                      "this {} has {} partitions, and {} more would exceed max.partitions={}",
                      settings.clustered() ? "cluster" : "node", existing, total - present, limit);
  }
  return {};
}

Result<void> check_replica_count(int32_t count, size_t node_count) {
  if (count < 1 || static_cast<size_t>(count) > kReplicasMax) {
    return make_error(ErrorCode::kInvalidReplicaCount, "a partition has 1 to {} replicas, not {}",
                      kReplicasMax, count);
  }
  if (static_cast<size_t>(count) > node_count) {
    return make_error(
        ErrorCode::kInvalidReplicaCount,
        "{} replicas need as many nodes, and {} running; ask for fewer, or start more", count,
        node_count == 1 ? "1 is" : fmt::format("{} are", node_count));
  }
  return {};
}

Result<void> check_replica_list(const NodeList& replicas, const NodeList& nodes) {
  if (replicas.empty() || replicas.size() > kReplicasMax) {
    return make_error(ErrorCode::kInvalidAssignment, "assign a partition to 1 to {} nodes, not {}",
                      kReplicasMax, replicas.size());
  }
  for (const NodeId replica : replicas) {
    if (!contains(nodes, replica)) {
      return make_error(ErrorCode::kInvalidAssignment, "there is no node {} to assign it to",
                        replica.value);
    }
    if (std::ranges::count(replicas, replica) > 1) {
      return make_error(ErrorCode::kInvalidAssignment, "node {} is named twice for one partition",
                        replica.value);
    }
  }
  return {};
}

Result<void> check_assignment(std::span<const NodeList> assignment, size_t partition_count,
                              size_t replica_count, const NodeList& nodes) {
  if (assignment.size() != partition_count) {
    return make_error(ErrorCode::kInvalidAssignment, "{} partitions are new, but {} are assigned",
                      partition_count, assignment.size());
  }
  for (const NodeList& replicas : assignment) {
    MR_TRY(check_replica_list(replicas, nodes));
    if (replicas.size() != replica_count) {
      return make_error(ErrorCode::kInvalidAssignment,
                        "one partition has {} replicas and another {}; give all the same number",
                        replica_count, replicas.size());
    }
  }
  return {};
}

}  // namespace millrace
