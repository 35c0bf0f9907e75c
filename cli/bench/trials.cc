#include "cli/bench/trials.h"

#include <algorithm>

#include "bench/workload/scenarios.h"
#include "cli/bench/flag_files.h"
#include "cli/bench/workload_flags.h"
#include "core/settings/properties.h"
#include "core/settings/table.h"

namespace millrace::bench {
namespace {

constexpr size_t kGridPointsMax = 1000;

/// One value of a sweep, and the flag that gives it.
struct Variant {
  std::string key;
  std::string value;
  std::string flag;
  std::string argument;
};

using Sweep = std::vector<Variant>;

Sweep io_path_sweep() {
  const std::string key(kIoPathKey);
  return {{key, "default"},
          {key, "buffered", "--set", "io.mode=buffered"},
          {key, "journal-on", "--set", "journal.bypass.bytes=1MiB"},
          {key, "journal-off", "--set", "journal.bypass.bytes=0"},
          {key, "copy", "--set", "read.path=copy"}};
}

Result<Sweep> parse_sweep(std::string_view text) {
  const auto assignment = parse_assignment(text);
  MR_TRY(assignment);
  const auto flag = flag_for_key(assignment->name);
  MR_TRY(flag);
  const bool is_setting = *flag == "--set";
  const std::string key = is_setting ? assignment->name : flag->substr(2);
  Sweep sweep;
  for (const std::string_view value : split_list(assignment->value)) {
    if (std::ranges::count(sweep, value, &Variant::value) > 0) {
      return make_error(ErrorCode::kInvalidArgument, "{} has {} twice; use --repeat", key, value);
    }
    sweep.push_back(
        {key, std::string(value), *flag, (is_setting ? key + '=' : "") + std::string(value)});
  }
  if (sweep.empty()) {
    return make_error(ErrorCode::kInvalidArgument, "{} has no values", key);
  }
  return sweep;
}

Result<std::vector<Sweep>> read_sweeps(const Flags& flags) {
  std::vector<Sweep> sweeps;
  for (const std::string& text : flags.values("--sweep")) {
    auto sweep = parse_sweep(text);
    if (!sweep) {
      return wrong("--sweep", sweep.error().message);
    }
    if (std::ranges::count(sweeps, sweep->front().key,
                           [](const Sweep& each) { return each.front().key; }) > 0) {
      return wrong("--sweep", sweep->front().key + " is given twice; join its values");
    }
    sweeps.push_back(std::move(*sweep));
  }
  if (flags.has("--io-paths")) {
    sweeps.push_back(io_path_sweep());
  }
  return sweeps;
}

struct Cell {
  Flags flags;
  GridPoint point;
};

Result<std::vector<Cell>> read_grid(const Flags& flags) {
  const auto sweeps = read_sweeps(flags);
  MR_TRY(sweeps);
  std::vector<Cell> cells{{flags}};
  for (const Sweep& sweep : *sweeps) {
    if (cells.size() * sweep.size() > kGridPointsMax) {
      return wrong("--sweep", fmt::format("the grid has more than {} points", kGridPointsMax));
    }
    for (const Cell& coarse : std::exchange(cells, {})) {
      for (const Variant& variant : sweep) {
        Cell& cell = cells.emplace_back(coarse);
        cell.point.emplace_back(variant.key, variant.value);
        if (variant.flag == "--set") {
          cell.flags[variant.flag].push_back(variant.argument);
        } else if (!variant.flag.empty()) {
          cell.flags[variant.flag] = {variant.argument};
          std::erase_if(cell.flags["--set"], [&](const std::string& each) {
            return each.starts_with(variant.key + '=');
          });
        }
      }
    }
  }
  return cells;
}

Result<std::vector<Workload>> read_scenarios(const Flags& flags, bool all_by_default) {
  const bool is_shaped = std::ranges::any_of(flag_table(), [&](const FlagInfo& flag) {
    return (flag.uses & FlagInfo::kShapes) != 0 && flags.has(flag.name);
  });
  std::vector<Workload> workloads;
  if (all_by_default && !is_shaped) {
    workloads = brief_scenarios();
    // These depend on the broker's page cache and on its intervals, which are out of our hands.
    std::erase_if(workloads, [&](const Workload& each) {
      return flags.has("--brokers") &&
             (each.course == Course::kBacklog || each.course == Course::kRetention);
    });
    return workloads;
  }
  const auto scenario = one_of(scenarios(), [](const Workload& each) { return each.name; });
  MR_TRY(flags.read_list("--scenario", scenario, workloads));
  return workloads.empty() ? std::vector<Workload>(1) : workloads;
}

/// The rig gives its own broker these. Others' values would be ignored, or lead it into their
/// cluster.
Result<void> check_not_placing(std::string_view name) {
  using enum Setting;
  constexpr std::array kPlacing{kLogDirs, kListeners, kAdvertisedListeners, kMetricsListener,
                                kCpus,    kNodeId,    kZookeeperConnect};
  const SettingInfo* const info = find_setting(name);
  if (info != nullptr && std::ranges::count(kPlacing, info->setting) > 0) {
    return wrong(
        "--set",
        fmt::format(
            "{} is the benchmark's to choose; see --data-dir, --cpus, --replicas and --brokers",
            name));
  }
  return {};
}

Result<void> read_settings(const Flags& flags, Trial& trial) {
  for (const std::string_view flag : {kConfigSettings, "--set"}) {
    for (const std::string& assignment : flags.values(flag)) {
      const auto property = parse_assignment(assignment);
      if (!property) {
        return wrong(flag, property.error().message);
      }
      MR_TRY(check_not_placing(property->name));
      if (flag == "--set") {
        trial.set(property->name, property->value);
      } else {
        trial.config[property->name] = property->value;
      }
    }
  }
  return {};
}

Result<void> read_broker(const Flags& flags, Trial& trial) {
  for (const char* flag : {"--shards", "--transport", "--config", "--io-paths", "--precondition"}) {
    if (flags.has("--brokers") && flags.has(flag)) {
      return wrong(flag, "it is for the benchmark's own broker; leave it or --brokers out");
    }
  }
  MR_TRY(read_settings(flags, trial));
  std::optional<std::string> transport;
  MR_TRY(flags.read("--transport", one_of<std::string>({"tcp", "dpdk", "auto"}, std::identity()),
                    transport));
  if (transport) {
    trial.set("replication.transport", *transport);
  }
  MR_TRY(flags.read("--shards", parse_count, trial.shards));
  // A topic's durability overrides its broker's, so that is the one to report.
  const auto durability = one_of<std::string>({"fsync", "write"}, std::identity());
  MR_TRY(flags.read("--durability", durability, trial.durability));
  if (const std::optional<std::string> set = trial.setting("durability")) {
    const auto value = durability(*set);
    if (!value) {
      return wrong("--set durability", value.error().message);
    }
    trial.durability = *value;
  }
  return {};
}

}  // namespace

Result<std::vector<Trial>> read_trials(const Flags& flags, bool all_by_default) {
  const auto cells = read_grid(flags);
  MR_TRY(cells);
  WorkloadReader reader;
  std::multimap<size_t, Trial> by_scenario;
  for (const Cell& cell : *cells) {
    Trial trial{.point = cell.point, .reads_back = !flags.has("--no-read-back")};
    MR_TRY(read_broker(cell.flags, trial));
    const auto workloads = read_scenarios(cell.flags, all_by_default);
    MR_TRY(workloads);
    for (size_t place = 0; place < workloads->size(); ++place) {
      trial.workload = (*workloads)[place];
      MR_TRY(reader.alter(cell.flags, trial.workload));
      by_scenario.emplace(place, trial);
    }
  }
  std::vector<Trial> trials;
  for (auto& [place, trial] : by_scenario) {
    trials.push_back(std::move(trial));
  }
  return trials;
}

}  // namespace millrace::bench
