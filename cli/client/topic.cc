#include <algorithm>
#include <array>

#include "cli/client/client.h"
#include "cli/client/commands.h"
#include "cli/client_properties.h"
#include "cli/output.h"
#include "core/settings/text.h"

namespace millrace::client {
namespace {

/// Makes an admin call about one topic. `verdicts` finds the result in its answer.
Result<void> ask_about_topic(Client& client, std::string_view action, auto call, auto* request,
                             auto verdicts) {
  const Result<Event> answer = client.ask(action, call, &request, size_t{1});
  MR_TRY(answer);
  for (const rd_kafka_topic_result_t* verdict : items(verdicts, answer->get())) {
    MR_TRY(client.check(action, rd_kafka_topic_result_error(verdict),
                        rd_kafka_topic_result_error_string(verdict)));
  }
  return {};
}

Result<Table> partition_table(Client& client, const std::string& topic) {
  const auto all = client.partitions(topic);
  MR_TRY(all);
  const auto starts = client.offsets_at(*all, RD_KAFKA_OFFSET_BEGINNING, Leaderless::kSkip);
  MR_TRY(starts);
  const auto ends = client.offsets_at(*all, RD_KAFKA_OFFSET_END, Leaderless::kSkip);
  MR_TRY(ends);
  const auto partitions = client.describe(topic);  // Only now, so that it has any new leaders.
  MR_TRY(partitions);

  Table table{"partitions", {"partition", "leader", "replicas", "in_sync", "start", "end"}};
  for (const rd_kafka_metadata_partition_t& partition : *partitions) {
    table.rows.push_back(
        {partition.id, partition.leader >= 0 ? Cell(partition.leader) : Cell(),
         std::vector(partition.replicas, partition.replicas + partition.replica_cnt),
         std::vector(partition.isrs, partition.isrs + partition.isr_cnt),
         cell_of(offset_in(*starts, {topic, partition.id})),
         cell_of(offset_in(*ends, {topic, partition.id}))});
  }
  std::ranges::sort(table.rows);
  return table;
}

bool is_own(const SettingInForce& setting) {
  return setting.source == RD_KAFKA_CONFIG_SOURCE_DYNAMIC_TOPIC_CONFIG;
}

/// This librdkafka can only replace all of a topic's own settings, so the others are sent again.
Result<void> change_settings(Client& client, const TopicOptions& options,
                             const std::vector<Property>& changes) {
  const auto current = client.settings_of(options.topic);
  MR_TRY(current);
  std::map<std::string, std::string> own;
  std::vector<std::string_view> names;
  for (const auto& [name, setting] : *current) {
    names.push_back(name);
    if (is_own(setting)) {
      own[name] = setting.value;
    }
  }
  for (const std::string& name : options.unset) {
    if (!current->contains(name)) {
      return make_error(ErrorCode::kNotFound, "a topic has no setting \"{}\"; did you mean {}?",
                        name, nearest_name(name, names));
    }
    own.erase(name);
  }
  for (const Property& change : changes) {
    own[change.name] = change.value;
  }
  return client.replace_settings(options.topic, own);
}

Result<void> add_partitions(Client& client, const std::string& topic, int32_t total) {
  std::array<char, 256> reason{};
  const Owned<rd_kafka_NewPartitions_t, rd_kafka_NewPartitions_destroy> request(
      rd_kafka_NewPartitions_new(topic.c_str(), total, reason.data(), reason.size()));
  if (!request) {
    return Error{ErrorCode::kInvalidArgument, reason.data()};
  }
  return ask_about_topic(client, fmt::format("add partitions to topic \"{}\"", topic),
                         rd_kafka_CreatePartitions, request.get(),
                         rd_kafka_CreatePartitions_result_topics);
}

}  // namespace

Result<void> create_topic(const TopicOptions& options) {
  const auto settings = assignments_of("--set", options.set);
  MR_TRY(settings);
  std::array<char, 256> reason{};
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> request(
      rd_kafka_NewTopic_new(options.topic.c_str(), options.partitions.value_or(-1),
                            options.replicas.value_or(-1), reason.data(), reason.size()));
  if (!request) {
    return Error{ErrorCode::kInvalidArgument, reason.data()};
  }
  Result<Client> client = Client::connect(options);
  MR_TRY(client);
  const std::string action = fmt::format("create topic \"{}\"", options.topic);
  for (const Property& setting : *settings) {
    MR_TRY(client->check(action, rd_kafka_NewTopic_set_config(request.get(), setting.name.c_str(),
                                                              setting.value.c_str())));
  }
  MR_TRY(ask_about_topic(*client, action, rd_kafka_CreateTopics, request.get(),
                         rd_kafka_CreateTopics_result_topics));
  write_result(fmt::format("Created topic {}.\n", escaped(options.topic)));
  return {};
}

Result<Report> list_topics(const TopicOptions& options) {
  const Result<Client> client = Client::connect(options);
  MR_TRY(client);
  Table table{"topics", {"topic", "partitions", "replicas"}};
  for (const rd_kafka_metadata_topic_t& topic : client->topics()) {
    table.rows.push_back({topic.topic, topic.partition_cnt,
                          topic.partition_cnt > 0 ? topic.partitions[0].replica_cnt : 0});
  }
  std::ranges::sort(table.rows);
  return Report{.tables = {std::move(table)}};
}

Result<Report> describe_topic(const TopicOptions& options) {
  Result<Client> client = Client::connect(options);
  MR_TRY(client);
  Result<Table> partitions = partition_table(*client, options.topic);
  MR_TRY(partitions);
  const auto settings = client->settings_of(options.topic);
  MR_TRY(settings);
  Table table{"settings", {"setting", "value", "source"}};
  for (const auto& [name, setting] : *settings) {
    if (is_own(setting)) {
      table.rows.push_back({name, setting.value, "topic"});
    } else if (options.all_settings) {
      const bool is_default = setting.source == RD_KAFKA_CONFIG_SOURCE_DEFAULT_CONFIG;
      table.rows.push_back({name, setting.value, is_default ? "default" : "broker"});
    }
  }
  return Report{{{"topic", options.topic}}, {std::move(*partitions), std::move(table)}};
}

Result<void> alter_topic(const TopicOptions& options) {
  const auto changes = assignments_of("--set", options.set);
  MR_TRY(changes);
  const bool changes_settings = !changes->empty() || !options.unset.empty();
  if (!changes_settings && !options.partitions) {
    return Error{ErrorCode::kInvalidArgument,
                 "nothing to alter; give --partitions, --set or --unset"};
  }
  Result<Client> client = Client::connect(options);
  MR_TRY(client);
  const auto partitions = client->describe(options.topic);
  MR_TRY(partitions);
  const auto count = static_cast<int32_t>(partitions->size());
  if (options.partitions.value_or(count) < count) {
    return make_error(ErrorCode::kUnsupported,
                      "topic \"{}\" has {} partitions, and none can be removed; give more",
                      options.topic, count);
  }
  // Settings come first: they are the likelier to be refused, and the only ones that can be undone.
  if (changes_settings) {
    MR_TRY(change_settings(*client, options, *changes));
    write_result(fmt::format("Altered the settings of topic {}.\n", escaped(options.topic)));
  }
  if (options.partitions) {
    if (*options.partitions > count) {
      MR_TRY(add_partitions(*client, options.topic, *options.partitions));
    }
    write_result(
        fmt::format("Topic {} has {} partitions.\n", escaped(options.topic), *options.partitions));
  }
  return {};
}

Result<void> delete_topic(const TopicOptions& options) {
  MR_TRY(refuse_internal(options.topic));
  Result<Client> client = Client::connect(options);
  MR_TRY(client);
  MR_TRY(client->describe(options.topic));
  const Owned<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy> request(
      rd_kafka_DeleteTopic_new(options.topic.c_str()));
  MR_TRY(ask_about_topic(*client, fmt::format("delete topic \"{}\"", options.topic),
                         rd_kafka_DeleteTopics, request.get(),
                         rd_kafka_DeleteTopics_result_topics));
  write_result(fmt::format("Deleted topic {}.\n", escaped(options.topic)));
  return {};
}

}  // namespace millrace::client
