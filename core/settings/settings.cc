#include "core/settings/settings.h"

#include <algorithm>

#include "core/base/assert.h"
#include "core/settings/addresses.h"
#include "core/settings/kafka_settings.h"
#include "core/settings/table.h"
#include "core/settings/text.h"
#include "core/settings/units.h"

namespace millrace {
namespace {

/// A topic's values are stored as they were given.
constexpr size_t kTopicValueBytesMax = 256;

template <class... Args>
Error refuse(fmt::format_string<Args...> format, Args&&... args) {
  return make_error(ErrorCode::kInvalidSetting, format, std::forward<Args>(args)...);
}

Result<int64_t> parse_time(std::string_view value, Duration unit) {
  const Result<Duration> time = parse_duration(value);
  MR_TRY(time);
  if (*time % unit != Duration::zero()) {
    return refuse("\"{}\" is finer than the unit in the setting's name; round it", value);
  }
  return *time / unit;
}

/// A bare number counts in units of `scale`.
Result<int64_t> parse_amount(SettingType type, std::string_view value, int64_t scale) {
  Result<int64_t> amount = parse_integer(value);
  if (amount && __builtin_mul_overflow(*amount, scale, &*amount)) {
    return refuse("{} is too large; use a smaller number", value);
  }
  if (amount || type == SettingType::kInteger) {
    return amount;
  }
  if (type == SettingType::kSize) {
    const Result<uint64_t> bytes = parse_size(value);
    MR_TRY(bytes);
    return static_cast<int64_t>(*bytes);
  }
  using namespace std::chrono_literals;
  return parse_time(value, type == SettingType::kMilliseconds ? 1ms : 1us);
}

Result<int64_t> parse_number(const SettingInfo& info, std::string_view value, int64_t scale) {
  Result<int64_t> amount = parse_amount(info.type, value, scale);
  if (amount && (*amount < info.min || *amount > info.max)) {
    return refuse("{} is out of range; use {}", value, info.range_text());
  }
  return amount;
}

Result<int64_t> parse_choice(const SettingInfo& info, std::string_view value) {
  const auto found = std::ranges::find(info.choices, lower_case(value));
  if (found == info.choices.end()) {
    return refuse("\"{}\" is not a choice; use {}", value, info.range_text());
  }
  return found - info.choices.begin();
}

Result<std::string> parse_one_listener(std::string_view value, bool advertised) {
  const std::vector<std::string_view> listeners = split_list(value);
  if (advertised && listeners.empty()) {
    return std::string();
  }
  if (listeners.size() != 1) {
    return refuse("\"{}\" names {} listeners; give exactly one, as PLAINTEXT://HOST:PORT", value,
                  listeners.size());
  }
  const Result<HostPort> address = parse_listener(listeners.front());
  MR_TRY(address);
  if (advertised && (address->is_wildcard() || address->port == 0)) {
    return refuse("no client can connect to \"{}\"; name a host and a port that they can reach",
                  value);
  }
  if (address->host.find(':') != std::string::npos) {
    return fmt::format("PLAINTEXT://[{}]:{}", address->host, address->port);
  }
  return fmt::format("PLAINTEXT://{}:{}", address->host, address->port);
}

Result<std::string> parse_directory(std::string_view value) {
  const std::vector<std::string_view> directories = split_list(value);
  if (directories.size() != 1) {
    return refuse("\"{}\" names {} directories; give exactly one, with no comma in its name", value,
                  directories.size());
  }
  if (value.find('\0') != std::string_view::npos) {
    return refuse("the path has a zero byte in it; remove that");
  }
  if (value.find_first_of("~\"'") == 0) {
    return refuse("only a shell understands the {} in {}; write the whole path, unquoted",
                  value.front(), value);
  }
  return std::string(directories.front());
}

Result<std::string> parse_text(SettingType type, std::string_view value) {
  if (type == SettingType::kDirectory) {
    return parse_directory(value);
  }
  if (type == SettingType::kListener || type == SettingType::kAdvertisedListener) {
    return parse_one_listener(value, type == SettingType::kAdvertisedListener);
  }
  if (type == SettingType::kCpuList) {
    MR_TRY(parse_cpu_list(value));
  } else if (!value.empty()) {
    MR_TRY(parse_host_port(value));
  }
  return std::string(value);
}

Error unknown_node_setting(std::string_view name) {
  if (const SettingInfo* const info = find_topic_setting(name)) {
    return refuse("{} is a topic's setting; for the whole node, set {}", name, info->name);
  }
  if (is_idle_kafka_setting(name)) {
    return refuse("{} has no effect on Millrace; leave it out", name);
  }
  std::vector<std::string_view> names;
  for (const SettingInfo& info : settings_table()) {
    names.push_back(info.name);
    names.push_back(info.alias.empty() ? info.name : info.alias);
  }
  names.insert(names.end(), idle_kafka_names().begin(), idle_kafka_names().end());
  return refuse("\"{}\" is not a setting; did you mean {}?", name, nearest_name(name, names));
}

/// For a topic setting that the table lacks.
Result<void> check_fixed(std::string_view name, std::string_view value) {
  std::vector<std::string_view> names;
  for (const FixedSetting& fixed : fixed_topic_settings()) {
    if (fixed.name == name) {
      if (lower_case(trim(value)) == lower_case(fixed.value)) {
        return {};
      }
      return refuse("{}={} is not supported; leave it out, or use {}", name, value, fixed.value);
    }
    names.push_back(fixed.name);
  }
  if (is_unsupported_topic_setting(name)) {
    return refuse("the topic setting {} is not supported; leave it out", name);
  }
  for (const SettingInfo& info : settings_table()) {
    if (!info.topic_name.empty()) {
      names.push_back(info.topic_name);
    }
  }
  const SettingInfo* const node = find_setting(name);
  const bool has_topic_form = node != nullptr && !node->topic_name.empty();
  return refuse("\"{}\" is not a topic setting; did you mean {}?", name,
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
  const SettingInfo* const info = find_setting(name);
  if (info == nullptr) {
    return unknown_node_setting(name);
  }
  return assign(*info, name, value);
}

Result<Settings> Settings::for_topic(const TopicOverrides& overrides) const {
  Settings topic = *this;
  for (const auto& [name, value] : overrides) {
    if (value.size() > kTopicValueBytesMax) {
      return refuse("{}: the value has {} bytes; write it in at most {}", name, value.size(),
                    kTopicValueBytesMax);
    }
    const SettingInfo* const info = find_topic_setting(name);
    MR_TRY(info != nullptr ? topic.assign(*info, name, value) : check_fixed(name, value));
  }
  return topic;
}

std::string_view Settings::text(Setting setting) const {
  const SettingInfo& info = setting_info(setting);
  MR_ASSERT(!info.is_number());
  if (info.is_text()) {
    return (*texts_)[static_cast<size_t>(setting)];
  }
  return info.choices[number(setting)];
}

std::vector<SettingValue> Settings::topic_values() const {
  std::vector<SettingValue> values;
  for (const SettingInfo& info : settings_table()) {
    if (!info.topic_name.empty()) {
      values.push_back({std::string(info.topic_name), info.is_number()
                                                          ? std::to_string(number(info.setting))
                                                          : std::string(text(info.setting))});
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
    Result<std::string> parsed = parse_text(info.type, value);
    if (!parsed) {
      return refuse("{}: {}", name, parsed.error().message);
    }
    auto texts = std::make_shared<Texts>(*texts_);
    (*texts)[place] = std::move(*parsed);
    texts_ = std::move(texts);
    return {};
  }

  const int64_t scale = name == info.alias ? info.alias_scale : 1;
  const Result<int64_t> parsed =
      info.is_number() ? parse_number(info, value, scale) : parse_choice(info, value);
  if (!parsed) {
    return refuse("{}: {}", name, parsed.error().message);
  }
  numbers_[place] = *parsed;
  return {};
}

}  // namespace millrace
