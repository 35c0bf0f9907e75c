#include "cli/bench/flag_files.h"

#include <algorithm>
#include <filesystem>

#include "core/settings/loader.h"
#include "core/settings/table.h"

namespace millrace::bench {
namespace {

/// Whether it says where a node lives, which must not lead a benchmark to the user's own data,
/// ports or cluster.
bool places_node(const SettingInfo& info) {
  using enum Setting;
  constexpr std::array kOthers{
      kNodeId,          kPeerAllowUnauthenticated, kReplicationTransport, kDpdkMtu,
      kDpdkUdpPort,     kDefaultReplicationFactor, kSslClientAuth,        kInterBrokerProtocol,
      kZookeeperSetAcl, kMaxConnectionsPerIp};
  return info.is_text() || std::ranges::count(kOthers, info.setting) > 0;
}

Result<void> add_property(const Property& property, Flags& flags) {
  const Result<std::string> flag = flag_for_key(property.name);
  if (!flag) {
    return wrong(property.origin, flag.error().message);
  }
  if (*flag == "--set") {
    flags[*flag].push_back(property.name + '=' + property.value);
  } else {
    flags[*flag] = {property.value};
  }
  return {};
}

Result<Flags> read_workload_file(const std::string& path) {
  const auto properties = read_properties(path);
  MR_TRY(properties);
  Flags flags;
  for (const Property& property : *properties) {
    MR_TRY(add_property(property, flags));
  }
  if (flags.has("--payload-file")) {
    std::string& payloads = flags["--payload-file"].back();
    payloads = std::filesystem::path(path).parent_path() / payloads;
  }
  return flags;
}

Result<Flags> read_config_file(const std::string& path) {
  const auto properties = read_properties(path);
  MR_TRY(properties);
  MR_TRY(load_settings(*properties, {}));
  std::map<Setting, const Property*> winners;
  for (const Property& property : *properties) {
    const SettingInfo* const info = find_setting(property.name);
    if (info != nullptr && !places_node(*info)) {
      const Property*& winner = winners[info->setting];
      winner = winner != nullptr && info->rank_of(winner->name) < info->rank_of(property.name)
                   ? winner
                   : &property;
    }
  }
  Flags flags;
  for (const auto& [setting, property] : winners) {
    if (setting == Setting::kShards || setting == Setting::kDurability) {
      flags["--" + property->name] = {property->value};
    } else {
      flags[kConfigSettings].push_back(property->name + '=' + property->value);
    }
  }
  return flags;
}

}  // namespace

Result<void> add_flag_files(Flags& flags) {
  for (const auto& [flag, read] :
       {std::pair("--workload", &read_workload_file), std::pair("--config", &read_config_file)}) {
    Flags lesser;
    MR_TRY(flags.read(flag, read, lesser));
    flags.underlay(lesser);
  }
  return {};
}

}  // namespace millrace::bench
