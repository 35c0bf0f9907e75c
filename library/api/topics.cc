// The C functions that change topics, and those that list what an engine knows.

#include "core/settings/text.h"
#include "library/api/boundary.h"

namespace millrace::library {
namespace {

Result<TopicRequest> request_of(const char* topic, const millrace_topic_options* options) {
  MR_TRY(require(topic, "the topic's name"));
  MR_TRY(check_topic_name(topic));
  MR_TRY(check_writable(topic));
  const auto given = options_of(options);
  MR_TRY(given);
  const auto settings = array_of(given->settings, given->setting_count, "settings");
  MR_TRY(settings);
  TopicRequest request{.name = topic, .partitions = given->partitions, .replicas = given->replicas};
  for (const millrace_setting& setting : *settings) {
    MR_TRY(require(setting.name, "a setting's name"));
    request.settings[setting.name] =
        setting.value != nullptr ? std::optional(std::string(trim(setting.value))) : std::nullopt;
  }
  return request;
}

using TopicChange = Task<Outcome> (TopicAdmin::*)(TopicRequest);

millrace_result change_topic(TopicChange change, millrace_engine* engine, const char* topic,
                             const millrace_topic_options* options, const millrace_then* then) {
  return drive(then, [&](const Caller& caller) -> Outcome {
    MR_TRY(check_open(engine));
    const Result<TopicRequest> request = request_of(topic, options);
    MR_TRY(request);
    TopicAdmin& topics = engine->node->topics();
    return hand_to(engine->node->desk({0}), caller,
                   [&topics, change, asked = *request](Desk&) { return (topics.*change)(asked); });
  });
}

/// Gives `list` the latest edition.
template <class Visitor, class List>
millrace_result list_from(const millrace_engine* engine, Visitor visit, const List& list) {
  return guarded([&]() -> Outcome {
    MR_TRY(check_open(engine));
    if (visit == nullptr) {
      return null_argument("the visitor");
    }
    const auto edition = engine->node->bulletin().latest();
    MR_TRY(list(*edition));
    Outcome outcome;
    outcome.number = edition->version;
    return outcome;
  });
}

std::vector<int32_t> numbers_of(const NodeList& nodes) {
  std::vector<int32_t> numbers;
  for (const NodeId node : nodes) {
    numbers.push_back(node.value);
  }
  return numbers;
}

void list_changed(const Edition& edition, const Topic& topic, int64_t since,
                  void (*visit)(void*, const millrace_partition_info*), void* context) {
  const Edition::Versions& versions = *edition.changed_in.at(topic.id);
  for (PartitionIndex index{0}; topic.has(index); ++index.value) {
    if (versions[index.value] > since) {
      const Outcome place = located(edition.catalog, {topic.id, index}, {});
      const std::vector<int32_t> replicas = numbers_of(topic.replication[index.value].replicas);
      const std::vector<int32_t> in_sync = numbers_of(topic.replication[index.value].in_sync);
      const millrace_partition_info info{topic.name.c_str(), index.value,    place.node,
                                         place.epoch,        place.shard,    replicas.data(),
                                         replicas.size(),    in_sync.data(), in_sync.size()};
      visit(context, &info);
    }
  }
}

}  // namespace

extern "C" {
#pragma GCC visibility push(default)

millrace_result millrace_create_topic(millrace_engine* engine, const char* topic,
                                      const millrace_topic_options* options,
                                      const millrace_then* then) {
  return change_topic(&TopicAdmin::create, engine, topic, options, then);
}

millrace_result millrace_alter_topic(millrace_engine* engine, const char* topic,
                                     const millrace_topic_options* options,
                                     const millrace_then* then) {
  return change_topic(&TopicAdmin::alter, engine, topic, options, then);
}

millrace_result millrace_delete_topic(millrace_engine* engine, const char* topic,
                                      const millrace_then* then) {
  return change_topic(&TopicAdmin::remove, engine, topic, nullptr, then);
}

millrace_result millrace_list_topics(const millrace_engine* engine,
                                     void (*visit)(void* context, const millrace_topic_info* topic),
                                     void* context) {
  return list_from(engine, visit, [&](const Edition& edition) {
    for (const auto& [name, topic] : edition.catalog.topics) {
      std::vector<millrace_setting> settings;
      for (const auto& [setting, value] : topic->overrides) {
        settings.push_back({setting.c_str(), value.c_str()});
      }
      const millrace_topic_info info{name.c_str(), static_cast<int32_t>(topic->partitions.size()),
                                     settings.data(), settings.size()};
      if (name != kOffsetsTopic) {
        visit(context, &info);
      }
    }
    return Result<void>{};
  });
}

millrace_result millrace_list_partitions(
    const millrace_engine* engine, const char* topic, int64_t since,
    void (*visit)(void* context, const millrace_partition_info* partition), void* context) {
  return list_from(engine, visit, [&](const Edition& edition) -> Result<void> {
    if (topic != nullptr) {
      const Result<const Topic*> named = topic_named(edition.catalog, topic);
      MR_TRY(named);
      list_changed(edition, **named, since, visit, context);
      return {};
    }
    for (const auto& [name, each] : edition.catalog.topics) {
      if (name != kOffsetsTopic) {
        list_changed(edition, *each, since, visit, context);
      }
    }
    return {};
  });
}

millrace_result millrace_list_nodes(const millrace_engine* engine,
                                    void (*visit)(void* context, const millrace_node_info* node),
                                    void* context) {
  return list_from(engine, visit, [&](const Edition& edition) {
    for (const NodeInfo& node : edition.catalog.nodes) {
      const Endpoint& address = node.addresses.front().endpoint;
      const millrace_node_info info{node.id.value, address.port, address.host.c_str(),
                                    node.rack.c_str(), node.id == edition.catalog.controller};
      visit(context, &info);
    }
    return Result<void>{};
  });
}

millrace_result millrace_list_statistics(const millrace_engine* engine,
                                         void (*visit)(void* context,
                                                       const millrace_statistic* statistic),
                                         void* context) {
  const auto show = [&](const char* name, const char* meaning, ShardId shard, NodeId peer,
                        uint64_t value) {
    const millrace_statistic statistic{name, meaning, static_cast<int32_t>(shard.value), peer.value,
                                       value};
    visit(context, &statistic);
  };
  return list_from(engine, visit, [&](const Edition&) {
    for (const ShardContext* const shard : engine->node->shards()) {
      for (const CounterInfo& info : kCounters) {
        show(std::string(info.name).c_str(), std::string(info.text).c_str(), shard->id, kNoNode,
             (shard->metrics.*info.counter).value());
      }
    }
    for (const auto& [peer, shard, link] : engine->node->links().rows()) {
      show("link_sent_bytes", "Bytes sent to the peer.", shard, peer,
           link.tcp.sent_bytes.value() + link.dpdk.sent_bytes.value());
      show("link_received_bytes", "Bytes received from the peer.", shard, peer,
           link.tcp.received_bytes.value() + link.dpdk.received_bytes.value());
    }
    return Result<void>{};
  });
}

millrace_result millrace_await_change(millrace_engine* engine, int64_t since, int32_t wait_ms,
                                      const millrace_then* then) {
  return drive(then, [&](const Caller& caller) -> Outcome {
    MR_TRY(check_open(engine));
    Bulletin& bulletin = engine->node->bulletin();
    return hand_to(engine->node->desk({0}), caller, [&bulletin, since, wait_ms](Desk&) {
      return bulletin.await_change(since, wait_ms);
    });
  });
}

#pragma GCC visibility pop
}  // extern "C"

}  // namespace millrace::library
