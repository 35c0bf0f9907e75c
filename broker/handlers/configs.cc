#include "broker/handlers/configs.h"

#include <fmt/ranges.h>

#include <map>

#include "core/settings/text.h"
#include "engine/api/port.h"

namespace millrace {

ConfigLister::ConfigLister(const Settings& node) {
  const Settings defaults;
  for (const SettingInfo& info : settings_table()) {
    const ConfigValue given{info.name, keep(node.shown(info.setting)), kSetOnNode};
    const ConfigValue fallback{info.name, keep(defaults.shown(info.setting)), kSetByDefault};
    const bool is_set =
        info.is_secret() ? !node.text(info.setting).empty() : given.value != fallback.value;
    node_.push_back(is_set ? ConfigEntry{given, &info, {given, fallback}}
                           : ConfigEntry{fallback, &info, {fallback}});
  }
}

std::vector<ConfigEntry> ConfigLister::of_node(const LinkBoard& links) {
  struct Sums {
    uint64_t tcp_channels = 0;
    uint64_t dpdk_channels = 0;
    std::map<std::string_view, uint64_t> figures;
  };
  std::map<NodeId, Sums> peers;
  for (const auto& [peer, shard, counters] : links.rows()) {
    Sums& sums = peers[peer];
    sums.tcp_channels += counters.tcp.channels.value();
    sums.dpdk_channels += counters.dpdk.channels.value();
    sums.figures["tcp_bytes"] += counters.tcp.sent_bytes.value();
    sums.figures["dpdk_bytes"] += counters.dpdk.sent_bytes.value();
    sums.figures["resends"] += counters.resends.value();
    sums.figures["window"] += counters.dpdk.channels.value() > 0 ? counters.window.value() : 0;
  }

  std::vector<ConfigEntry> entries = node_;
  for (const auto& entry : peers) {
    const auto add = [&](std::string_view figure, std::string value) {
      entries.push_back(
          {{keep(fmt::format("link.{}.{}", entry.first.value, figure)), keep(std::move(value))}});
    };
    const Sums& sums = entry.second;
    add("transport", sums.dpdk_channels == 0 ? (sums.tcp_channels == 0 ? "none" : "tcp")
                                             : (sums.tcp_channels == 0 ? "dpdk" : "both"));
    for (const auto& [figure, sum] : sums.figures) {
      add(figure, std::to_string(sum));
    }
  }
  return entries;
}

std::vector<ConfigEntry> ConfigLister::of_topic(const Topic& topic) {
  std::vector<ConfigEntry> entries;
  for (const SettingValue& setting : topic.settings.topic_values()) {
    const SettingInfo* const info = find_topic_setting(setting.name);
    ConfigEntry& entry = entries.emplace_back(
        info != nullptr ? node_[static_cast<size_t>(info->setting)] : ConfigEntry{});
    entry.name = keep(setting.name);
    entry.value = keep(setting.value);
    if (const auto own = topic.overrides.find(setting.name); own != topic.overrides.end()) {
      // Tools that keep topics as declared would take another order for a change.
      if (info != nullptr && info->type == SettingType::kCleanupPolicy) {
        entry.value = keep(fmt::to_string(fmt::join(items_of(own->second), ",")));
      }
      entry.source = kSetOnTopic;
      entry.synonyms.insert(entry.synonyms.begin(), entry);
    }
  }
  return entries;
}

std::vector<std::string> items_of(std::string_view list) {
  std::vector<std::string> items;
  std::set<std::string> seen;
  for (const std::string_view item : split_list(list)) {
    if (const auto [known, is_new] = seen.insert(lower_case(item)); is_new) {
      items.push_back(*known);
    }
  }
  return items;
}

std::optional<Refusal> check_resource(const Catalog& catalog, int8_t type, std::string_view name) {
  if (type == kBrokerResource) {
    if (name.empty() || name == std::to_string(catalog.node_id.value)) {
      return std::nullopt;
    }
    return Refusal{KafkaError::kInvalidRequest,
                   fmt::format("this is broker {}, {}", catalog.node_id.value,
                               catalog.clustered ? "which has only its own settings to tell"
                                                 : "and the only one")};
  }
  if (type != kTopicResource) {
    return Refusal{KafkaError::kInvalidRequest,
                   fmt::format("resources of type {} have no settings; name a topic", type)};
  }
  if (const Result<void> named = check_topic_name(name); !named) {
    return topic_refusal(named.error());
  }
  if (catalog.find(name) == nullptr) {
    return Refusal{KafkaError::kUnknownTopicOrPartition, fmt::format("there is no topic {}", name)};
  }
  return std::nullopt;
}

}  // namespace millrace
