#include "broker/metrics/survey.h"

#include <algorithm>
#include <unordered_map>

namespace millrace {
namespace {

Task<KafkaError> survey_groups(Coordinator& coordinator, std::vector<Survey::GroupStatus>& groups) {
  for (GroupTable::Walk all = coordinator.walk(); const auto* const group = all.next();) {
    Survey::GroupStatus& status = groups.emplace_back(
        Survey::GroupStatus{std::string(group->name()), group->membership.size()});
    for (const auto& [place, committed] : group->offsets()) {
      status.offsets.emplace_back(place, committed.offset);
    }
    co_await all.pause();
  }
  co_return KafkaError::kNone;
}

std::string partition_labels(std::string_view topic, int64_t index) {
  return fmt::format("{},partition=\"{}\"", label("topic", topic), index);
}

class SurveyWriter {
 public:
  SurveyWriter(const Survey& survey, Exposition& page) : survey_(survey), page_(page) {
    for (const std::vector<ReplicaStatus>& of_shard : survey.replicas) {
      for (const ReplicaStatus& replica : of_shard) {
        replicas_.emplace(replica.key, &replica);
      }
    }
    for (const auto& [name, topic] : survey.catalog.topics) {
      for (size_t index = 0; index < topic->replication.size(); ++index) {
        const Replication& replication = topic->replication[index];
        const ReplicaStatus* const replica = find(name, static_cast<int32_t>(index));
        leaderless_ += replication.leader == kNoNode ? 1 : 0;
        failed_ +=
            contains(replication.replicas, survey.catalog.node_id) && replica == nullptr ? 1 : 0;
        if (replication.leader == survey.catalog.node_id && replica != nullptr) {
          led_.push_back(
              {partition_labels(name, static_cast<int64_t>(index)), *topic, replication, *replica});
        }
      }
    }
  }

  void write_node() {
    const Catalog& catalog = survey_.catalog;
    const auto gauge = [&](std::string_view name, std::string_view help, auto value) {
      page_.begin(name, help);
      page_.add("", value);
    };
    gauge("nodes", "Nodes that take clients, as this one knows them.", catalog.nodes.size());
    gauge("controller", "1 if this node is the controller.",
          catalog.controller == catalog.node_id ? 1 : 0);
    gauge("led_partitions", "Partitions that this node leads.", led_.size());
    gauge("under_replicated_partitions", "Those of them with a replica that is not in sync.",
          std::ranges::count_if(led_, [](const Led& one) {
            return one.replication.in_sync.size() < one.replication.replicas.size();
          }));
    gauge("under_min_isr_partitions", "Those of them that refuse writes with acks=all.",
          std::ranges::count_if(led_, [](const Led& one) {
            const size_t wanted = one.topic.settings.number(Setting::kMinInsyncReplicas);
            return one.replication.in_sync.size() <
                   std::min(wanted, one.replication.replicas.size());
          }));
    gauge("leaderless_partitions", "Partitions of the whole cluster that have no leader.",
          leaderless_);
    gauge("offline_replicas", "Replicas that this node should have, and cannot read.", failed_);
  }

  void write_directories() {
    const auto family = [&](std::string_view name, std::string_view help, const auto& value_of) {
      page_.begin(name, help);
      for (const DirectoryUsage& directory : survey_.directories) {
        page_.add(label("directory", directory.path),
                  directory.space ? value_of(*directory.space) : 0);
      }
    };
    family("directory_online", "1 if the directory is in use.", [](DiskSpace) { return 1; });
    family("directory_capacity_bytes", "The size of its filesystem.",
           [](DiskSpace space) { return space.capacity; });
    family("directory_available_bytes", "What is free there.",
           [](DiskSpace space) { return space.available; });
  }

  void write_partitions() {
    page_.begin("partition_high_watermark",
                "The next offset that will be committed, on the leader.");
    for (const Led& one : led_) {
      page_.add(one.labels, one.replica.high_watermark.value);
    }
    page_.begin("partition_in_sync_replicas", "Replicas that are in sync, the leader included.");
    for (const Led& one : led_) {
      page_.add(one.labels, one.replication.in_sync.size());
    }
    page_.begin("replica_lag_records", "What the leader has, and a follower has yet to store.");
    for (const Led& one : led_) {
      for (const auto& [follower, records] : one.replica.lags) {
        page_.add(fmt::format("{},follower=\"{}\"", one.labels, follower.value), records);
      }
    }
  }

  void write_groups() {
    page_.begin("group_members", "Members of a group that this node coordinates.");
    for (const Survey::GroupStatus& group : survey_.groups) {
      page_.add(label("group", group.name), group.members);
    }
    const auto for_each_offset = [&](const auto& visit) {
      for (const Survey::GroupStatus& group : survey_.groups) {
        const std::string name = label("group", group.name);
        for (const auto& [place, offset] : group.offsets) {
          visit(page_.is_full() ? "" : name + ',' + partition_labels(place.topic, place.partition),
                place, offset);
        }
      }
    };
    page_.begin("group_committed_offset", "The next offset that the group will read.");
    for_each_offset([&](const std::string& labels, const TopicPartition&, int64_t offset) {
      page_.add(labels, offset);
    });
    page_.begin("group_lag_records",
                "What the group has yet to commit, where this node has a replica.");
    for_each_offset([&](const std::string& labels, const TopicPartition& place, int64_t offset) {
      if (const ReplicaStatus* const replica = find(place.topic, place.partition);
          replica != nullptr && offset >= 0) {
        page_.add(labels, std::max<int64_t>(replica->high_watermark.value - offset, 0));
      }
    });
  }

 private:
  struct Led {
    std::string labels;
    const Topic& topic;
    const Replication& replication;
    const ReplicaStatus& replica;
  };

  /// Null unless this node can read the partition.
  [[nodiscard]] const ReplicaStatus* find(std::string_view name, int32_t index) const {
    const Topic* const topic = survey_.catalog.find(name);
    const auto found = topic != nullptr && topic->has({index})
                           ? replicas_.find(topic->partitions[index].key)
                           : replicas_.end();
    return found == replicas_.end() ? nullptr : found->second;
  }

  const Survey& survey_;
  Exposition& page_;
  std::unordered_map<uint64_t, const ReplicaStatus*> replicas_;
  std::vector<Led> led_;
  size_t leaderless_ = 0;
  size_t failed_ = 0;
};

}  // namespace

// Groups come before the logs, so that no offset is newer than its high watermark.
Task<Survey> Survey::take(Shards shards, Engine& engine, Coordinators& coordinators) {
  ShardContext& home = *shards.front();
  Survey survey{.catalog = engine.port(home.id).catalog()};
  const Coordinators::Work work = [&survey](Coordinator& coordinator) {
    return survey_groups(coordinator, survey.groups);
  };
  co_await coordinators.visit_all(home.id, work);
  for (const ShardContext* const shard : shards) {
    auto replicas =
        co_await home.mailbox.run_on(shard->id, engine.port(shard->id).survey_replicas());
    survey.replicas.push_back(std::move(replicas));
  }
  auto directories = co_await engine.port(home.id).directories();
  survey.directories = std::move(directories);
  co_return survey;
}

void Survey::write(Exposition& page) const {
  SurveyWriter writer(*this, page);
  writer.write_node();
  writer.write_directories();
  writer.write_partitions();
  writer.write_groups();
}

}  // namespace millrace
