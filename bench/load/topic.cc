#include "bench/load/topic.h"

#include <algorithm>
#include <map>

#include "core/io/interruption.h"
#include "core/record/batch_builder.h"

namespace millrace::bench {
namespace {

using protocol::KafkaError;
using ConnectionResult = Result<std::unique_ptr<Connection>>;

constexpr Duration kRetryPause = std::chrono::milliseconds(50);

Error refusal(std::string_view action, KafkaError error, protocol::NullableString message) {
  return make_error(
      error == KafkaError::kRequestTimedOut ? ErrorCode::kTimedOut : ErrorCode::kUnsupported,
      "the broker refused to {}: {} ({})", action, printable(message.value_or("no reason given")),
      protocol::error_name(error));
}

/// Whether a partition that is still being set up may answer this.
bool is_transient(KafkaError error) {
  return error == KafkaError::kUnknownTopicOrPartition ||
         error == KafkaError::kLeaderNotAvailable || error == KafkaError::kNotLeaderOrFollower ||
         error == KafkaError::kNotEnoughReplicas ||
         error == KafkaError::kNotEnoughReplicasAfterAppend;
}

std::optional<Endpoint> endpoint_of(const protocol::MetadataResponse& metadata, int32_t node_id) {
  for (const auto& broker : metadata.brokers) {
    if (broker.node_id == node_id) {
      return Endpoint{std::string(broker.host), static_cast<uint16_t>(broker.port)};
    }
  }
  return std::nullopt;
}

Task<ConnectionResult> connect_to_controller(Dialer& dialer, const TopicPlan& plan) {
  auto connection = co_await dialer.connect_to_any(plan.brokers);
  MR_CO_TRY(connection);
  const protocol::MetadataRequest request;
  protocol::MetadataResponse metadata;
  MR_CO_TRY(co_await (*connection)->call(request, metadata));
  const auto controller = endpoint_of(metadata, metadata.controller_id);
  if (!controller) {
    co_return std::move(connection);
  }
  co_return co_await dialer.connect(*controller);
}

/// Leaves out the partitions that have no leader yet, or a replica that is not in sync.
Task<Result<std::vector<Leader>>> find_leaders(Connection& connection, const TopicPlan& plan) {
  protocol::MetadataRequest request;
  request.topics.add().name = plan.name;
  request.allow_auto_creation = false;
  protocol::MetadataResponse metadata;
  MR_CO_TRY(co_await connection.call(request, metadata));
  if (metadata.topics.size() != 1) {
    co_return connection.malformed("it does not describe one topic");
  }
  const auto& topic = metadata.topics[0];
  if (topic.error != KafkaError::kNone && !is_transient(topic.error)) {
    co_return refusal("describe the topic", topic.error, std::nullopt);
  }

  std::map<int32_t, std::vector<PartitionIndex>> by_node;
  for (const auto& partition : topic.partitions) {
    if (static_cast<size_t>(partition.index) >= plan.partitions) {
      co_return connection.malformed("it names a partition that the topic does not have");
    }
    if (partition.in_sync_replicas.size() == partition.replicas.size()) {
      by_node[partition.leader_id].push_back({partition.index});
    }
  }
  std::vector<Leader> leaders;
  for (auto& [node_id, partitions] : by_node) {
    if (auto endpoint = endpoint_of(metadata, node_id)) {
      std::ranges::sort(partitions);
      leaders.push_back({std::move(*endpoint), std::move(partitions)});
    }
  }
  co_return std::move(leaders);
}

/// One record for each partition. They have a key, in case the topic is compacted.
protocol::ProduceRequest make_probe(const Dialer& dialer, const Topic& topic,
                                    std::span<const PartitionIndex> partitions,
                                    BatchBuilder& builder) {
  builder.add({.key = "probe", .value = "", .timestamp = dialer.shard().clock.wall_time()});
  const MutableBytes batch = builder.finish();
  protocol::ProduceRequest request;
  request.acks = static_cast<int16_t>(Acks::kAll);
  request.timeout_ms = dialer.timeout_ms();
  auto& written = request.topics.add();
  written.name = topic.name;
  for (const PartitionIndex partition : partitions) {
    auto& entry = written.partitions.add();
    entry.index = partition.value;
    entry.records.bytes = batch;
  }
  return request;
}

/// Writes to the leader's partitions that have no first offset yet, and notes those that accept.
Task<Result<void>> probe(Dialer& dialer, const Leader& leader, Topic& topic) {
  std::vector<PartitionIndex> waiting = leader.partitions;
  std::erase_if(waiting, [&](PartitionIndex partition) {
    return topic.first_offsets[partition.value] != kNoOffset;
  });
  if (waiting.empty()) {
    co_return Result<void>{};
  }
  const auto dialed = co_await dialer.connect(leader.endpoint);
  MR_CO_TRY(dialed);
  Connection& connection = **dialed;
  BatchBuilder builder;
  const protocol::ProduceRequest request = make_probe(dialer, topic, waiting, builder);
  protocol::ProduceResponse reply;
  MR_CO_TRY(co_await connection.call(request, reply));

  for (const auto& answered : reply.topics) {
    for (const auto& partition : answered.partitions) {
      if (static_cast<size_t>(partition.index) >= topic.first_offsets.size()) {
        co_return connection.malformed("it names a partition that the topic does not have");
      }
      if (partition.error == KafkaError::kNone) {
        topic.first_offsets[partition.index] = Offset{partition.base_offset} + 1;
      } else if (!is_transient(partition.error)) {
        co_return refusal("store a record", partition.error, partition.message);
      }
    }
  }
  co_return Result<void>{};
}

/// How many partitions have a leader, and have accepted a record.
size_t count_ready(const Topic& topic) {
  size_t ready = 0;
  for (const Leader& leader : topic.leaders) {
    ready += std::ranges::count_if(leader.partitions, [&](PartitionIndex partition) {
      return topic.first_offsets[partition.value] != kNoOffset;
    });
  }
  return ready;
}

}  // namespace

Task<Result<void>> await_cluster(Dialer& dialer, const std::vector<Endpoint>& nodes) {
  Scheduler& scheduler = dialer.shard().scheduler;
  const Instant deadline = scheduler.now() + dialer.timeout();
  const protocol::MetadataRequest request;
  protocol::MetadataResponse metadata;
  for (const Endpoint& node : nodes) {
    const auto connection = co_await dialer.connect(node);
    MR_CO_TRY(connection);
    while (true) {
      MR_CO_TRY(co_await (*connection)->call(request, metadata));
      if (metadata.brokers.size() == nodes.size() &&
          endpoint_of(metadata, metadata.controller_id)) {
        break;
      }
      if (scheduler.now() > deadline || interrupted()) {
        co_return make_error(ErrorCode::kTimedOut,
                             "the cluster has not formed: {} knows {} of {} nodes, and has {} as "
                             "its controller",
                             node.text(), metadata.brokers.size(), nodes.size(),
                             metadata.controller_id);
      }
      co_await scheduler.sleep_for(kRetryPause);
    }
  }
  co_return Result<void>{};
}

Task<Result<void>> create_topic(Dialer& dialer, const TopicPlan& plan) {
  protocol::CreateTopicsRequest request;
  request.timeout_ms = dialer.timeout_ms();
  auto& topic = request.topics.add();
  topic.name = plan.name;
  topic.partition_count = static_cast<int32_t>(plan.partitions);
  if (plan.replicas > 0) {
    topic.replication_factor = static_cast<int16_t>(plan.replicas);
  }
  for (const auto& [name, value] : plan.settings) {
    auto& config = topic.configs.add();
    config.name = name;
    config.value = value;
  }

  const auto controller = co_await connect_to_controller(dialer, plan);
  MR_CO_TRY(controller);
  protocol::CreateTopicsResponse reply;
  MR_CO_TRY(co_await (*controller)->call(request, reply));
  for (const auto& outcome : reply.topics) {
    if (outcome.error != KafkaError::kNone) {
      co_return refusal("create the topic", outcome.error, outcome.message);
    }
  }
  co_return Result<void>{};
}

Task<Result<Topic>> await_writable(Dialer& dialer, const TopicPlan& plan) {
  Scheduler& scheduler = dialer.shard().scheduler;
  const auto connection = co_await dialer.connect_to_any(plan.brokers);
  MR_CO_TRY(connection);
  Topic topic{.name = plan.name, .first_offsets = std::vector(plan.partitions, kNoOffset)};
  size_t ready = 0;
  Instant progressed_at = scheduler.now();
  while (scheduler.now() - progressed_at < dialer.timeout() && !interrupted()) {
    auto leaders = co_await find_leaders(**connection, plan);
    MR_CO_TRY(leaders);
    topic.leaders = std::move(*leaders);
    for (const Leader& leader : topic.leaders) {
      MR_CO_TRY(co_await probe(dialer, leader, topic));
    }
    if (const size_t now_ready = count_ready(topic); now_ready > ready) {
      ready = now_ready;
      progressed_at = scheduler.now();
    }
    if (ready == plan.partitions) {
      co_return std::move(topic);
    }
    co_await scheduler.sleep_for(kRetryPause);
  }
  co_return make_error(ErrorCode::kTimedOut,
                       "only {} of {} partitions are in sync and accept writes: see the broker's "
                       "log, or raise --timeout",
                       ready, plan.partitions);
}

Task<Result<void>> delete_topic(Dialer& dialer, const TopicPlan& plan) {
  protocol::DeleteTopicsRequest request;
  request.timeout_ms = dialer.timeout_ms();
  request.names.add() = plan.name;

  const auto controller = co_await connect_to_controller(dialer, plan);
  MR_CO_TRY(controller);
  protocol::DeleteTopicsResponse reply;
  MR_CO_TRY(co_await (*controller)->call(request, reply));
  for (const auto& outcome : reply.topics) {
    if (outcome.error != KafkaError::kNone) {
      co_return refusal("delete the topic", outcome.error, outcome.message);
    }
  }
  co_return Result<void>{};
}

}  // namespace millrace::bench
