#include "cli/bench_flags.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/settings/addresses.h"
#include "core/settings/properties.h"
#include "core/settings/text.h"
#include "core/settings/units.h"

namespace millrace {
namespace {

using bench::BenchmarkOptions;
using bench::Workload;

/// Any flag of this group asks for one run instead of every scenario.
constexpr const char* kWorkload = "Workload";
constexpr const char* kRun = "Run";
constexpr const char* kBroker = "Broker";
constexpr Duration kBriefDuration = std::chrono::seconds(3);

constexpr auto kFlags = std::to_array<BenchFlag>({
    {kWorkload, "--scenario", "LIST",
     "bulk, keyed, small, wide, latency, replicated or replicated-latency; other flags alter it."},
    {kWorkload, "--record-size", "SIZE", "Of each value. Default 1KiB."},
    {kWorkload, "--batch-size", "SIZE", "Of the values in a batch. Default 16KiB."},
    {kWorkload, "--batches-per-request", "N", "Each goes to another partition. Default 1."},
    {kWorkload, "--partitions", "N", "Default 16."},
    {kWorkload, "--replicas", "N", "Without --brokers, it starts ZooKeeper and as many nodes."},
    {kWorkload, "--producers", "N", "Default 4."},
    {kWorkload, "--consumers", "N", "They share out the partitions. Default 0."},
    {kWorkload, "--rate", "RECORDS_PER_S", "Over all producers. Default 0: as fast as it goes."},
    {kWorkload, "--acks", "0|1|all", "Default all."},
    {kRun, "--compression", "CODEC", "none, gzip, snappy, lz4 or zstd. Values stay random."},
    {kRun, "--duration", "TIME", "Of each run. Default 5s, or 3s when all scenarios run."},
    {kRun, "--warmup", "TIME", "Unmeasured load before each run. Default 1s."},
    {kRun, "--repeat", "N", "Make each run N times, and show the median."},
    {kRun, "--generator-cpus", "LIST", "Default: those that the broker does not have."},
    {kRun, "--timeout", "TIME", "Give up on a broker that is silent so long. Default 30s."},
    {kRun, "--final-sync", nullptr, "Time a sync of this host's disks after each run."},
    {kRun, "--keep-topic", nullptr, "Leave each run's topic on the --brokers."},
    {kRun, "--json", "FILE", "Write the results there too; - prints them in place of the table."},
    {kBroker, "--brokers", "HOST:PORT,...", "Any Kafka endpoint, in place of a broker of its own."},
    {kBroker, "--engine", nullptr, "Call the library in this process, with no broker or sockets."},
    {kBroker, "--server-pid", "PID,...", "The processes of the --brokers, for their CPU time."},
    {kBroker, "--data-dir", "DIR", "Holds the scratch data; its free space is watched. Default ."},
    {kBroker, "--shards", "N", "Of each broker. Default: one for each of its CPUs."},
    {kBroker, "--cpus", "LIST", "The brokers share them out. Default: the first half."},
    {kBroker, "--durability", "fsync|write", "Default fsync. With --brokers, only a label."},
    {kBroker, "--transport", "tcp|dpdk|auto",
     "Between replicas. DPDK gets virtual ports, as root."},
    {kBroker, "--set", "KEY=VALUE", "A topic setting, or one of its own broker's. Repeatable."},
});

Error wrong(std::string_view flag, std::string_view reason) {
  return make_error(ErrorCode::kInvalidArgument, "{}: {}", flag, reason);
}

Result<int32_t> parse_count(std::string_view text) {
  const auto number = parse_integer(text);
  MR_TRY(number);
  if (*number < 0 || *number > INT32_MAX) {
    return make_error(ErrorCode::kInvalidArgument, "{} is not from 0 to {}", *number, INT32_MAX);
  }
  return static_cast<int32_t>(*number);
}

Result<int32_t> parse_positive(std::string_view text) {
  Result<int32_t> count = parse_count(text);
  return count.value_or(1) > 0 ? count : Error{ErrorCode::kInvalidArgument, "must be at least 1"};
}

Result<Endpoint> parse_broker(std::string_view text) {
  const auto address = parse_listener(text);
  MR_TRY(address);
  return Endpoint{address->host, address->port};
}

Result<std::string> parse_path(std::string_view text) {
  if (text.empty()) {
    return Error{ErrorCode::kInvalidArgument, "the path is empty"};
  }
  return std::string(text);
}

/// A parser that takes the name of one of `choices`.
template <class T, class Name>
auto one_of(std::vector<T> choices, Name name_of) {
  return [choices = std::move(choices), name_of](std::string_view text) -> Result<T> {
    std::string names;
    for (const T& choice : choices) {
      if (lower_case(trim(text)) == name_of(choice)) {
        return choice;
      }
      names += fmt::format("{}{}", names.empty() ? "" : ", ", name_of(choice));
    }
    return make_error(ErrorCode::kInvalidArgument, "\"{}\" is not one of {}", text, names);
  };
}

class Flags {
 public:
  explicit Flags(const BenchArguments& arguments) : arguments_(arguments) {}

  [[nodiscard]] bool has(std::string_view flag) const { return arguments_.contains(flag); }

  [[nodiscard]] std::span<const std::string> values(std::string_view flag) const {
    return has(flag) ? arguments_.find(flag)->second : std::span<const std::string>();
  }

  /// Leaves `target` alone if the flag was not given. Its last value wins.
  template <class Parser, class T>
  Result<void> read(std::string_view flag, const Parser& parse, T& target) const {
    for (const std::string& text : values(flag)) {
      auto value = parse(text);
      if (!value) {
        return wrong(flag, value.error().message);
      }
      target = std::move(*value);
    }
    return {};
  }

  /// Takes lists with commas, and repeats of the flag.
  template <class Parser, class T>
  Result<void> read_list(std::string_view flag, const Parser& parse, std::vector<T>& target) const {
    for (const std::string& list : values(flag)) {
      for (const std::string_view text : split_list(list)) {
        auto value = parse(text);
        if (!value) {
          return wrong(flag, value.error().message);
        }
        target.push_back(std::move(*value));
      }
    }
    return has(flag) && target.empty() ? wrong(flag, "the list is empty") : Result<void>{};
  }

 private:
  const BenchArguments& arguments_;
};

Result<void> alter(const Flags& flags, Workload& workload) {
  using bench::Acks;
  using enum Codec;
  const auto name = [](auto choice) { return bench::name_of(choice); };
  const auto acks = one_of<Acks>({Acks::kNone, Acks::kLeader, Acks::kAll}, name);
  const auto codec = one_of<Codec>({kNone, kGzip, kSnappy, kLz4, kZstd}, name);
  MR_TRY(flags.read("--record-size", parse_size, workload.record_bytes));
  MR_TRY(flags.read("--batch-size", parse_size, workload.batch_bytes));
  MR_TRY(flags.read("--partitions", parse_positive, workload.partitions));
  workload.batches_per_request = std::min(workload.batches_per_request, workload.partitions);
  MR_TRY(flags.read("--batches-per-request", parse_positive, workload.batches_per_request));
  MR_TRY(flags.read("--replicas", parse_positive, workload.replicas));
  MR_TRY(flags.read("--producers", parse_positive, workload.producers));
  MR_TRY(flags.read("--consumers", parse_count, workload.consumers));
  MR_TRY(flags.read("--rate", parse_count, workload.records_per_s));
  MR_TRY(flags.read("--acks", acks, workload.acks));
  MR_TRY(flags.read("--compression", codec, workload.codec));
  MR_TRY(flags.read("--duration", parse_duration, workload.duration));
  MR_TRY(flags.read("--warmup", parse_duration, workload.warmup));
  if (flags.has("--engine") && (workload.nodes() > 1 || workload.acks == Acks::kNone)) {
    return wrong("--engine", "it measures one replica, with --acks 1 or all");
  }
  return workload.validate();
}

Result<void> read_workloads(const Flags& flags, std::vector<Workload>& workloads) {
  const auto scenario = one_of(bench::scenarios(), [](const Workload& each) { return each.name; });
  MR_TRY(flags.read_list("--scenario", scenario, workloads));
  const bool wants_all = std::ranges::none_of(kFlags, [&](const BenchFlag& flag) {
    return std::string_view(flag.group) == kWorkload && flags.has(flag.name);
  });
  if (wants_all) {
    workloads = bench::scenarios();
    std::erase_if(workloads, [](const Workload& workload) { return workload.nodes() > 1; });
  } else if (workloads.empty()) {
    workloads.emplace_back();
  }
  for (Workload& workload : workloads) {
    workload.duration = wants_all ? kBriefDuration : workload.duration;
    MR_TRY(alter(flags, workload));
  }
  return {};
}

Result<void> read_settings(const Flags& flags, BenchmarkOptions& options) {
  for (const std::string& assignment : flags.values("--set")) {
    const auto property = parse_assignment(assignment);
    MR_TRY(property);
    options.settings[property->name] = property->value;
  }
  std::optional<std::string> transport;
  MR_TRY(flags.read("--transport", one_of<std::string>({"tcp", "dpdk", "auto"}, std::identity()),
                    transport));
  if (transport) {
    options.settings["replication.transport"] = *transport;
  }
  // A topic's durability overrides its broker's, so that is the one to report.
  const auto durability = one_of<std::string>({"fsync", "write"}, std::identity());
  MR_TRY(flags.read("--durability", durability, options.durability));
  if (const auto set = options.settings.find("durability"); set != options.settings.end()) {
    const auto value = durability(set->second);
    if (!value) {
      return wrong("--set durability", value.error().message);
    }
    options.durability = *value;
  }
  return {};
}

Result<void> check_combination(const Flags& flags) {
  if (flags.values("--data-dir").size() > 1) {
    return wrong("--data-dir", "it is given more than once; measure one directory at a time");
  }
  for (const char* flag : {"--shards", "--transport"}) {
    if (flags.has("--brokers") && flags.has(flag)) {
      return wrong(flag, "it is for the benchmark's own broker; leave it or --brokers out");
    }
  }
  for (const char* flag : {"--brokers", "--transport", "--timeout"}) {
    if (flags.has("--engine") && flags.has(flag)) {
      return wrong(flag, "it is for brokers; leave it or --engine out");
    }
  }
  for (const char* flag : {"--server-pid", "--keep-topic"}) {
    if (flags.has(flag) && !flags.has("--brokers")) {
      return wrong(flag, "it needs --brokers");
    }
  }
  return {};
}

}  // namespace

std::span<const BenchFlag> bench_flags() {
  return kFlags;
}

Result<BenchmarkOptions> parse_bench_arguments(const BenchArguments& arguments) {
  const Flags flags(arguments);
  BenchmarkOptions options{.engine = flags.has("--engine"),
                           .final_sync = flags.has("--final-sync"),
                           .keep_topics = flags.has("--keep-topic")};
  MR_TRY(check_combination(flags));
  MR_TRY(read_workloads(flags, options.workloads));
  MR_TRY(read_settings(flags, options));
  MR_TRY(flags.read_list("--brokers", parse_broker, options.brokers));
  MR_TRY(flags.read_list("--server-pid", parse_positive, options.server_processes));
  MR_TRY(flags.read("--data-dir", parse_path, options.data_directory));
  MR_TRY(flags.read("--repeat", parse_positive, options.repeats));
  MR_TRY(flags.read("--shards", parse_count, options.shards));
  MR_TRY(flags.read("--cpus", parse_cpu_list, options.cpus.broker));
  MR_TRY(flags.read("--generator-cpus", parse_cpu_list, options.cpus.generator));
  MR_TRY(flags.read("--timeout", parse_duration, options.timeout));
  if (options.timeout < std::chrono::seconds(1) || options.timeout > std::chrono::days(1)) {
    return wrong("--timeout", "must be from 1s to 1d");
  }
  return options;
}

}  // namespace millrace
