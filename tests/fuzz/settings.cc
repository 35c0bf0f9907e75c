// The input is a settings file. Its last line is also tried as a value of every kind.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "core/settings/addresses.h"
#include "core/settings/kafka_settings.h"
#include "core/settings/listeners.h"
#include "core/settings/loader.h"
#include "core/settings/security.h"
#include "core/settings/table.h"
#include "core/settings/units.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/targets.h"

namespace millrace::fuzz {
namespace {

/// The password in the corpus.
constexpr std::string_view kPassword = "hunter2";

void check_units(std::string_view text) {
  if (const auto number = parse_integer(text)) {
    MR_ASSERT(parse_integer(fmt::to_string(*number)) == *number);
  }
  if (const auto real = parse_real(text)) {
    MR_ASSERT(std::isfinite(*real) && *real >= 0);
  }
  if (const auto size = parse_size(text)) {
    MR_ASSERT(*size <= INT64_MAX && parse_size(exact_size_text(*size)) == *size);
  }
  if (const auto duration = parse_duration(text)) {
    MR_ASSERT(duration->count() >= 0);
  }
  if (auto cpus = parse_cpu_list(text)) {
    std::sort(cpus->begin(), cpus->end());
    MR_ASSERT(cpus->empty() || cpus->front() >= 0);
    MR_ASSERT(std::adjacent_find(cpus->begin(), cpus->end()) == cpus->end());
  }
}

void check_addresses(std::string_view text) {
  if (const auto address = parse_host_port(text)) {
    MR_ASSERT(parse_host_port(Endpoint{address->host, address->port}.text()) == *address);
  }
  if (const auto address = parse_broker_address(text)) {
    MR_ASSERT(text.find(address->host) != std::string_view::npos);
  }
  if (const auto ensemble = parse_ensemble(text)) {
    const std::string& root = ensemble->root;
    MR_ASSERT(root.empty() || (root.starts_with('/') && !root.ends_with('/')));
  }
  if (const auto address = parse_ipv4(text)) {
    MR_ASSERT(parse_ipv4(ipv4_text(*address)) == *address);
  }
  if (const auto interfaces = parse_interfaces(text)) {
    for (const Ipv4Interface& interface : *interfaces) {
      MR_ASSERT(interface.is_on_link(interface.address));
    }
  }
  if (const auto listeners = parse_listeners(text)) {
    MR_ASSERT(listeners->size() <= kListenersMax);
  }
}

void check_security(std::string_view text) {
  const Result<Passwords> passwords = parse_jaas(text);
  MR_ASSERT(passwords || passwords.error().message.find(kPassword) == std::string::npos);
  if (const auto mechanisms = parse_mechanisms(text)) {
    for (const Mechanism mechanism : *mechanisms) {
      MR_ASSERT(parse_mechanism(name_of(mechanism)) == mechanism);
    }
  }
  if (const auto versions = parse_tls_versions(text)) {
    MR_ASSERT(versions->has_1_2 || versions->has_1_3);
  }
  if (const auto names = parse_principals(text)) {
    for (const std::string& name : *names) {
      MR_ASSERT(!name.empty() && text.find(name) != std::string_view::npos);
    }
  }
}

/// With an escape for all of ASCII but letters.
std::string property_text(std::string_view text) {
  std::string written;
  for (const char character : text) {
    const auto code = static_cast<uint8_t>(character);
    const bool is_plain = code >= 'a' || (code >= 'A' && code <= 'Z');
    written += is_plain ? std::string(1, character) : fmt::format("\\u{:04x}", code);
  }
  return written;
}

void check_property_round_trip(const Property& property) {
  // The first line keeps a name that starts with a byte-order mark from losing it.
  const auto again = parse_properties(
      fmt::format("\n{}={}", property_text(property.name), property_text(property.value)), "");
  MR_ASSERT(again && again->size() == 1);
  MR_ASSERT(again->front().name == property.name && again->front().value == property.value);
}

/// A value that is refused changes nothing, and one that is shown can be given back.
void check_setting(const SettingInfo& info, const Property& property) {
  static const Settings defaults;
  Settings settings = defaults;
  const Result<void> taken = settings.set(property.name, property.value);
  const std::string shown = settings.shown(info.setting);
  if (!taken) {
    MR_ASSERT(shown == defaults.shown(info.setting));
    MR_ASSERT(!info.is_secret() || taken.error().message.find(kPassword) == std::string::npos);
  } else if (!info.is_secret()) {
    MR_ASSERT(settings.set(info.name, shown) && settings.shown(info.setting) == shown);
  }
  if (!info.topic_name.empty()) {
    const auto topic = defaults.for_topic({{std::string(info.topic_name), property.value}});
    MR_ASSERT(!topic || topic->check());
  }
}

bool is_known_name(std::string_view name) {
  const auto is_for_a_listener = [name](const SettingInfo& info) {
    return name.ends_with(info.name) && info.is_for_listeners();
  };
  return find_setting(name) != nullptr || is_idle_kafka_setting(name) ||
         is_security_setting(name) ||
         (name.starts_with("listener.name.") &&
          std::ranges::any_of(settings_table(), is_for_a_listener));
}

/// Finding the name to suggest for an unknown one takes as long as a hundred other inputs.
void mend_name(std::string& name) {
  if (const SettingInfo* const info = find_topic_setting(name)) {
    name = info->name;
  } else if (!is_known_name(name)) {
    name = settings_table()[crc32c(as_bytes(name)) % settings_table().size()].name;
  }
}

void check_settings_file(std::string_view text) {
  constexpr uint32_t kInputsPerUnmended = 512;
  auto properties = parse_properties(text, "file");
  if (!properties || properties->empty()) {
    return;
  }
  check_property_round_trip(properties->back());
  if (crc32c(as_bytes(text)) % kInputsPerUnmended != 0) {
    for (Property& property : *properties) {
      mend_name(property.name);
    }
  }
  if (const SettingInfo* const info = find_setting(properties->back().name)) {
    check_setting(*info, properties->back());
  }
  const auto loaded = load_settings(*properties, {});
  MR_ASSERT(loaded ? loaded->settings.check().has_value() : !loaded.error().message.empty());
}

}  // namespace

void fuzz_settings(Bytes bytes) {
  const std::string_view text = as_text(bytes);
  check_settings_file(text);
  const std::string_view line = text.substr(text.rfind('\n') + 1);
  MR_ASSERT(parse_assignment(line).has_value() == (line.find('=') != std::string_view::npos));
  check_units(line);
  check_addresses(line);
  check_security(line);
}

}  // namespace millrace::fuzz
