#include "core/settings/loader.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/settings/kafka_settings.h"
#include "core/settings/listeners.h"
#include "core/settings/table.h"
#include "core/settings/text.h"

namespace millrace {
namespace {

/// The property that counts, by the main name of its setting.
using Winners = std::map<std::string_view, const Property*>;

/// Within one source the last mention wins, but never over a name of higher rank.
Winners find_winners(std::span<const Property> source) {
  Winners winners;
  for (const Property& property : source) {
    const SettingInfo* const info = find_setting(property.name);
    const std::string_view main_name =
        info != nullptr ? info->name : std::string_view(property.name);
    const Property*& winner = winners[main_name];
    if (winner == nullptr || info == nullptr ||
        info->rank_of(property.name) <= info->rank_of(winner->name)) {
      winner = &property;
    }
  }
  return winners;
}

/// The names of the listeners for Kafka's controller, in lower case.
std::string controller_listeners(const Winners& winners) {
  const auto found = winners.find("controller.listener.names");
  return found != winners.end() ? lower_case(found->second->value) : "controller";
}

std::string without_listeners(std::string_view list, std::span<const std::string_view> dropped) {
  std::vector<std::string_view> listeners = split_list(list);
  std::erase_if(listeners, [&](std::string_view listener) {
    return std::ranges::count(dropped, lower_case(trim(listener.substr(0, listener.find("://"))))) >
           0;
  });
  return fmt::to_string(fmt::join(listeners, ","));
}

/// A bare address that overrides a file stands for the file's listener, so that it keeps its
/// protocol.
Result<void> name_bare_address(Property& given, const Winners& file,
                               std::span<const std::string_view> controllers) {
  const auto listed = file.find(setting_info(Setting::kListeners).name);
  if (listed == file.end() || trim(given.value).empty() ||
      given.value.find_first_of("/,") != std::string::npos) {
    return {};
  }
  const auto listeners = parse_listeners(without_listeners(listed->second->value, controllers))
                             .value_or(std::vector<NamedAddress>());
  if (listeners.size() == 1) {
    given.value = fmt::format("{}://{}", listeners.front().name, trim(given.value));
  } else if (!listeners.empty() &&
             std::ranges::count(listeners, "PLAINTEXT", &NamedAddress::name) == 0) {
    return make_error(ErrorCode::kInvalidSetting,
                      "{}: the file has several listeners; say which is meant, like {}://{}",
                      given.name, listeners.front().name, given.value);
  }
  return {};
}

bool lists_listeners(const Property& property) {
  return property.name == setting_info(Setting::kListeners).name ||
         property.name == setting_info(Setting::kAdvertisedListeners).name;
}

Result<void> check_safe_to_ignore(const Property& property) {
  const std::string value = lower_case(trim(property.value));
  const bool is_off = value.empty() ||
                      (property.name.starts_with("zookeeper.") && value == "false") ||
                      (property.name == "connections.max.reauth.ms" && value == "0");
  if (is_off || !is_security_setting(property.name)) {
    return {};
  }
  return make_error(ErrorCode::kInvalidSetting,
                    "{} cannot be honoured, and ignoring it could leave the node less protected; "
                    "remove it, and see `millrace settings` for what Millrace has",
                    property.name);
}

Result<void> apply(const Property& property, std::span<const std::string_view> controllers,
                   LoadedSettings& loaded) {
  const auto configures = [&](std::string_view listener) {
    return lower_case(property.name).starts_with(fmt::format("listener.name.{}.", listener));
  };
  if (is_idle_kafka_setting(property.name) || is_security_setting(property.name) ||
      std::ranges::any_of(controllers, configures)) {
    loaded.ignored.push_back(property.name);
    return check_safe_to_ignore(property);
  }
  return loaded.settings.set(property.name, lists_listeners(property)
                                                ? without_listeners(property.value, controllers)
                                                : property.value);
}

Result<void> check_zookeeper_access(const Settings& settings, const Winners& winners) {
  const bool has_credentials = !settings.text(Setting::kZookeeperCredentials).empty();
  if (!has_credentials && winners.contains("zookeeper.set.acl") &&
      settings.flag(Setting::kZookeeperSetAcl)) {
    return Error{
        ErrorCode::kInvalidSetting,
        "zookeeper.set.acl cannot be honoured without credentials; set zookeeper.credentials"};
  }
  if (has_credentials && settings.clustered() &&
      parse_ensemble(settings.text(Setting::kZookeeperConnect))->root.empty()) {
    return Error{ErrorCode::kInvalidSetting,
                 "zookeeper.credentials can close only a chroot to others; end zookeeper.connect "
                 "with one, like /millrace"};
  }
  return {};
}

}  // namespace

Result<LoadedSettings> load_settings(std::span<const Property> file,
                                     std::span<const Property> overrides) {
  std::vector<Property> given(overrides.begin(), overrides.end());
  Winners winners = find_winners(given);
  winners.merge(find_winners(file));

  const std::string controller_list = controller_listeners(winners);
  const std::vector<std::string_view> controllers = split_list(controller_list);
  for (Property& property : given) {
    if (lists_listeners(property)) {
      MR_TRY(name_bare_address(property, find_winners(file), controllers));
    }
  }
  LoadedSettings loaded;
  for (const auto& [name, property] : winners) {
    Result<void> applied = apply(*property, controllers, loaded);
    if (!applied && !property->origin.empty()) {
      applied.error().message.insert(0, property->origin + ": ");
    }
    MR_TRY(applied);
  }
  MR_TRY(loaded.settings.check());
  MR_TRY(check_zookeeper_access(loaded.settings, winners));
  MR_TRY(plan_listeners(loaded.settings));
  return loaded;
}

}  // namespace millrace
