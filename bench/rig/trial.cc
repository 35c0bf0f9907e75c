#include "bench/rig/trial.h"

#include <algorithm>

#include "core/settings/kafka_settings.h"
#include "core/settings/table.h"
#include "core/settings/text.h"

namespace millrace::bench {
namespace {

bool is_topic_setting(std::string_view name) {
  return find_topic_setting(name) != nullptr || is_unsupported_topic_setting(name) ||
         std::ranges::count(fixed_topic_settings(), name, &FixedSetting::name) > 0;
}

std::string_view node_name_of(std::string_view setting) {
  const SettingInfo* info = find_topic_setting(setting);
  info = info != nullptr ? info : find_setting(setting);
  return info != nullptr ? info->name : setting;
}

void replace_setting(SettingMap& settings, const std::string& name, std::string value) {
  std::erase_if(settings,
                [&](const auto& each) { return node_name_of(each.first) == node_name_of(name); });
  settings[name] = std::move(value);
}

}  // namespace

SettingMap Trial::all_settings() const {
  SettingMap all = config;
  for (const SettingMap* layer : {&workload.settings, &settings}) {
    for (const auto& [name, value] : *layer) {
      replace_setting(all, name, value);
    }
  }
  return all;
}

SettingMap Trial::shown_settings() const {
  SettingMap shown = all_settings();
  std::erase_if(shown, [](const auto& each) { return is_secret_setting(each.first); });
  return shown;
}

SettingMap Trial::node_settings() const {
  SettingMap node = all_settings();
  std::erase_if(node, [](const auto& each) { return is_topic_setting(each.first); });
  if (const char* check = "log.retention.check.interval.ms";
      workload.course == Course::kRetention && !is_given(check)) {
    node[check] = "250";
  }
  return node;
}

SettingMap Trial::topic_settings(bool has_own_broker) const {
  SettingMap topic = all_settings();
  if (has_own_broker) {
    std::erase_if(topic, [](const auto& each) { return !is_topic_setting(each.first); });
  }
  if (workload.replicas > 1) {
    topic.try_emplace("min.insync.replicas", std::to_string((workload.replicas / 2) + 1));
  }
  return topic;
}

std::optional<std::string> Trial::setting(std::string_view name) const {
  for (const auto& [given, value] : all_settings()) {
    if (node_name_of(given) == node_name_of(name)) {
      return lower_case(trim(value));
    }
  }
  return std::nullopt;
}

bool Trial::is_given(std::string_view name) const {
  return std::ranges::any_of(
      settings, [&](const auto& each) { return node_name_of(each.first) == node_name_of(name); });
}

void Trial::set(const std::string& name, std::string value) {
  replace_setting(settings, name, std::move(value));
}

Result<Settings> Trial::effective_settings() const {
  Settings node;
  for (const auto& [name, value] : node_settings()) {
    if (!is_idle_kafka_setting(name)) {
      MR_TRY(node.set(name, value));
    }
  }
  return node.overridden_by(topic_settings(true));
}

bool Trial::uses_dpdk() const {
  return setting("replication.transport").value_or("tcp") != "tcp";
}

}  // namespace millrace::bench
