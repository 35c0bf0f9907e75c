#include "core/settings/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "core/base/assert.h"
#include "core/settings/kafka_settings.h"
#include "core/settings/refusal.h"
#include "core/settings/table.h"
#include "core/settings/text.h"
#include "core/settings/values.h"

namespace millrace {
namespace {

constexpr std::string_view kListenerPrefix = "listener.name.";

/// A topic's values are stored as they were given.
constexpr size_t kTopicValueBytesMax = 256;

Error unknown_node_setting(std::string_view name) {
  if (const SettingInfo* const info = find_topic_setting(name)) {
    return refuse_setting("{} is a topic's setting; for the whole node, set {}", name, info->name);
  }
  if (is_idle_kafka_setting(name)) {
    return refuse_setting("{} has no effect on Millrace; leave it out", name);
  }
  std::vector<std::string_view> names;
  for (const SettingInfo& info : settings_table()) {
    names.push_back(info.name);
    for (const SettingAlias& alias : info.aliases) {
      names.push_back(alias.name);
    }
  }
  names.insert(names.end(), idle_kafka_names().begin(), idle_kafka_names().end());
  return refuse_setting("\"{}\" is not a setting; did you mean {}?", name,
                        nearest_name(name, names));
}

/// For a topic setting that the table lacks.
Result<void> check_fixed(std::string_view name, std::string_view value) {
  std::vector<std::string_view> names;
  for (const FixedSetting& fixed : fixed_topic_settings()) {
    if (fixed.name == name) {
      if (lower_case(trim(value)) == lower_case(fixed.value)) {
        return {};
      }
      return refuse_setting("{}={} is not supported; leave it out, or use {}", name, value,
                            fixed.value);
    }
    names.push_back(fixed.name);
  }
  if (is_unsupported_topic_setting(name)) {
    return refuse_setting("the topic setting {} is not supported; leave it out", name);
  }
  for (const SettingInfo& info : settings_table()) {
    if (!info.topic_name.empty()) {
      names.push_back(info.topic_name);
    }
  }
  const SettingInfo* const node = find_setting(name);
  const bool has_topic_form = node != nullptr && !node->topic_name.empty();
  return refuse_setting("\"{}\" is not a topic setting; did you mean {}?", name,
                        has_topic_form ? node->topic_name : nearest_name(name, names));
}

}  // namespace

Settings::Settings() : texts_(std::make_shared<Texts>()) {
  for (const SettingInfo& info : settings_table()) {
    const Result<void> assigned = assign(info, info.name, info.default_value);
    MR_ASSERT(assigned);
  }
}

Result<void> Settings::set(std::string_view name, std::string_view value) {
  if (name.starts_with(kListenerPrefix)) {
    return set_for_listener(name, value);
  }
  const SettingInfo* const info = find_setting(name);
  if (info == nullptr) {
    return unknown_node_setting(name);
  }
  return assign(*info, name, value);
}

Result<void> Settings::set_for_listener(std::string_view name, std::string_view value) {
  std::string_view rest = name.substr(kListenerPrefix.size());
  const std::string listener = lower_case(rest.substr(0, rest.find('.')));
  rest.remove_prefix(std::min(listener.size() + 1, rest.size()));
  if (rest == "scram-sha-256.sasl.jaas.config" || rest == "scram-sha-512.sasl.jaas.config") {
    return value.find("ScramLoginModule") != std::string_view::npos
               ? Result<void>{}
               : refuse_setting(
                     "{} cannot be honoured, since it is not for ScramLoginModule; remove it",
                     name);
  }
  const SettingInfo* const info =
      find_setting(rest == "plain.sasl.jaas.config" ? "sasl.jaas.config" : rest);
  if (info == nullptr || !info->is_for_listeners()) {
    return refuse_setting(
        "{} cannot be honoured, since a listener has only the ssl.* and sasl.* settings that "
        "`millrace settings` lists; remove it",
        name);
  }
  MR_TRY(Settings(*this).assign(*info, name, value));
  auto texts = std::make_shared<Texts>(*texts_);
  texts->of_listeners.push_back({listener, info->setting, std::string(value)});
  texts_ = std::move(texts);
  return {};
}

Settings Settings::for_listener(std::string_view listener) const {
  Settings own = *this;
  for (const ListenerValue& given : texts_->of_listeners) {
    if (given.listener == lower_case(listener)) {
      const SettingInfo& info = setting_info(given.setting);
      const Result<void> assigned = own.assign(info, info.name, given.value);
      MR_ASSERT(assigned);
    }
  }
  return own;
}

std::vector<std::string> Settings::configured_listeners() const {
  std::vector<std::string> names;
  std::ranges::transform(texts_->of_listeners, std::back_inserter(names), &ListenerValue::listener);
  return names;
}

Result<void> Settings::check() const {
  const int64_t lag_min = number(Setting::kMinCompactionLagMs);
  const int64_t lag_max = number(Setting::kMaxCompactionLagMs);
  if (lag_max < lag_min) {
    return refuse_setting(
        "max.compaction.lag.ms ({}) is below min.compaction.lag.ms ({}); raise the first or lower "
        "the second",
        lag_max, lag_min);
  }
  if (number(Setting::kDefaultReplicationFactor) > 1 && !clustered()) {
    return refuse_setting(
        "default.replication.factor is {}, but this node stands alone; set it to 1, or give "
        "zookeeper.connect",
        number(Setting::kDefaultReplicationFactor));
  }
  if (text(Setting::kIoPoll) == "iopoll" && text(Setting::kIoMode) == "buffered") {
    return refuse_setting(
        "io.poll=iopoll polls only for direct I/O, but io.mode is buffered; set io.mode=direct or "
        "io.poll=off");
  }
  return {};
}

Result<Settings> Settings::for_topic(const TopicOverrides& overrides) const {
  Result<Settings> topic = overridden_by(overrides);
  MR_TRY(topic);
  MR_TRY(topic->check());
  return topic;
}

Result<Settings> Settings::overridden_by(const TopicOverrides& overrides) const {
  Settings topic = *this;
  for (const auto& [name, value] : overrides) {
    if (value.size() > kTopicValueBytesMax) {
      return refuse_setting("{}: the value has {} bytes; write it in at most {}", name,
                            value.size(), kTopicValueBytesMax);
    }
    const SettingInfo* const info = find_topic_setting(name);
    MR_TRY(info != nullptr ? topic.assign(*info, name, value) : check_fixed(name, value));
  }
  return topic;
}

double Settings::ratio(Setting setting) const {
  MR_ASSERT(setting_info(setting).type == SettingType::kRatio);
  return std::bit_cast<double>(number(setting));
}

bool Settings::deletes() const {
  return (number(Setting::kCleanupPolicy) & kPolicyDeletes) != 0;
}

bool Settings::compacts() const {
  return (number(Setting::kCleanupPolicy) & kPolicyCompacts) != 0;
}

std::vector<std::string> Settings::directories() const {
  const std::vector<std::string_view> paths = split_list(text(Setting::kLogDirs));
  return {paths.begin(), paths.end()};
}

std::string_view Settings::text(Setting setting) const {
  const SettingInfo& info = setting_info(setting);
  MR_ASSERT(!info.is_number() && info.type != SettingType::kRatio);
  if (info.is_text()) {
    return texts_->of_node[static_cast<size_t>(setting)];
  }
  return info.choices[number(setting)];
}

std::string Settings::shown(Setting setting) const {
  const SettingInfo& info = setting_info(setting);
  if (info.type == SettingType::kRatio) {
    return fmt::to_string(ratio(setting));
  }
  if (info.is_secret()) {
    return {};
  }
  return info.is_number() ? std::to_string(number(setting)) : std::string(text(setting));
}

std::vector<SettingValue> Settings::topic_values() const {
  std::vector<SettingValue> values;
  for (const SettingInfo& info : settings_table()) {
    if (!info.topic_name.empty()) {
      values.push_back({std::string(info.topic_name), shown(info.setting)});
    }
  }
  for (const FixedSetting& fixed : fixed_topic_settings()) {
    values.push_back({std::string(fixed.name), std::string(fixed.value)});
  }
  return values;
}

Result<void> Settings::assign(const SettingInfo& info, std::string_view name,
                              std::string_view value) {
  const auto place = static_cast<size_t>(info.setting);
  value = trim(value);
  if (info.is_text()) {
    Result<std::string> parsed = parse_text_value(info.type, value);
    if (!parsed) {
      return refuse_setting("{}: {}", name, parsed.error().message);
    }
    auto texts = std::make_shared<Texts>(*texts_);
    texts->of_node[place] = std::move(*parsed);
    texts_ = std::move(texts);
    return {};
  }

  const Result<int64_t> parsed = parse_scalar_value(info, name, value);
  if (!parsed) {
    return refuse_setting("{}: {}", name, parsed.error().message);
  }
  numbers_[place] = *parsed;
  return {};
}

}  // namespace millrace
