#include "cli/serve_command.h"

#include <CLI/CLI.hpp>

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/exit_status.h"
#include "cli/node_settings.h"
#include "cli/serve.h"
#include "core/settings/loader.h"
#include "core/settings/reference.h"
#include "core/settings/table.h"

namespace millrace {
namespace {

/// A short way to write one `--set`.
struct Flag {
  const char* name;
  const char* value_name;
  Setting setting;
};

constexpr auto kServeFlags = std::to_array<Flag>({
    {"--data-dir", "DIR", Setting::kLogDirs},
    {"--listen", "[NAME://]HOST:PORT,...", Setting::kListeners},
    {"--advertise", "[NAME://]HOST:PORT,...", Setting::kAdvertisedListeners},
    {"--shards", "N", Setting::kShards},
    {"--cpus", "LIST", Setting::kCpus},
    {"--memory", "SIZE", Setting::kMemory},
    {"--durability", "fsync|write", Setting::kDurability},
    {"--metrics", "HOST:PORT", Setting::kMetricsListener},
    {"--log-level", "debug|info|warning|error", Setting::kLoggingLevel},
    {"--log-format", "text|json", Setting::kLoggingFormat},
    {"--node-id", "N", Setting::kNodeId},
    {"--zookeeper", "HOST:PORT[,...][/CHROOT]", Setting::kZookeeperConnect},
    {"--peer-listen", "HOST:PORT", Setting::kPeerListener},
    {"--transport", "tcp|dpdk|auto", Setting::kReplicationTransport},
});

struct ServeArguments {
  std::optional<std::string> config;
  std::vector<std::string> assignments;
  std::array<std::optional<std::string>, kServeFlags.size()> flags;
};

Result<LoadedSettings> settings_from(const ServeArguments& arguments) {
  std::vector<std::string> assignments = arguments.assignments;
  for (size_t index = 0; index < kServeFlags.size(); ++index) {
    if (const std::optional<std::string>& value = arguments.flags[index]) {
      assignments.push_back(
          fmt::format("{}={}", setting_info(kServeFlags[index].setting).name, *value));
    }
  }
  return read_node_settings(arguments.config, assignments);
}

int run_serve(const ServeArguments& arguments) {
  const Result<LoadedSettings> loaded = settings_from(arguments);
  const Result<void> served = loaded ? serve(*loaded) : loaded.error();
  if (served) {
    return kExitSuccess;
  }
  const Error& error = served.error();
  return fail(error.code == ErrorCode::kInvalidSetting ? kExitUsage : kExitFailure, error.message);
}

}  // namespace

void add_serve_command(CLI::App& app, int& exit_code) {
  const auto arguments = std::make_shared<ServeArguments>();
  CLI::App& command = *app.add_subcommand("serve", "Run a broker until SIGINT or SIGTERM");
  command.add_option("--config", arguments->config, "A .properties file of settings.")
      ->type_name("FILE");
  command.add_option("--set", arguments->assignments, "Any setting below. Overrides the file.")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  for (size_t index = 0; index < kServeFlags.size(); ++index) {
    const SettingInfo& info = setting_info(kServeFlags[index].setting);
    const bool repeats = info.type == SettingType::kDirectories;
    CLI::Option& option = *command.add_option(
        kServeFlags[index].name, arguments->flags[index],
        fmt::format("Sets {}. {}{}", info.name, info.text, repeats ? " Repeat it for more." : ""));
    option.type_name(kServeFlags[index].value_name)->take_last();
    if (repeats) {
      option.join(',');
    }
  }
  command.footer("Settings, with their defaults:\n" + settings_help() +
                 "\nExample:\n  millrace serve --data-dir /var/lib/millrace --shards 4 --set "
                 "num.partitions=16");
  command.callback([arguments, &exit_code] { exit_code = run_serve(*arguments); });
}

}  // namespace millrace
