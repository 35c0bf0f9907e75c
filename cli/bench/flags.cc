#include "cli/bench/flags.h"

#include <algorithm>
#include <array>

#include "core/settings/table.h"
#include "core/settings/units.h"

namespace millrace::bench {
namespace {

using enum FlagInfo::Use;

constexpr const char* kWorkload = "Workload";
constexpr const char* kRun = "Run";
constexpr const char* kBroker = "Broker";
constexpr const char* kResults = "Results";
constexpr unsigned kShape = kBoth | kVaries | kShapes;
constexpr unsigned kVaried = kBoth | kVaries;

constexpr auto kFlags = std::to_array<FlagInfo>({
    {kWorkload, "--scenario", "LIST", kShape,
     "bulk, keyed, small, wide, latency, backlog, retention, ramp, replicated or "
     "replicated-latency; other flags alter it. tune takes one, and not backlog, retention or "
     "ramp."},
    {kWorkload, "--workload", "FILE", kBoth | kShapes,
     "Lines like record-size=200. Flags override it."},
    {kWorkload, "--record-size", "SIZE[-SIZE]", kShape, "Of each value, or a range. Default 1KiB."},
    {kWorkload, "--payload-file", "FILE", kShape,
     "Its lines are the values, or its pieces of --record-size. Default: random bytes."},
    {kWorkload, "--keys", "N", kShape, "How many different keys there are. Default 0: none."},
    {kWorkload, "--skew", "EXPONENT", kShape, "Of Zipf's law for the keys, such as 1. Default 0."},
    {kWorkload, "--batch-size", "SIZE", kShape, "Of the values in a batch. Default 16KiB."},
    {kWorkload, "--linger", "TIME", kShape,
     "With --rate: records come one by one, and wait so long for a batch to fill."},
    {kWorkload, "--batches-per-request", "N", kShape, "Each goes to another partition. Default 1."},
    {kWorkload, "--partitions", "N", kShape, "Default 16."},
    {kWorkload, "--replicas", "N", kShape, "Its own broker then is ZooKeeper and as many nodes."},
    {kWorkload, "--producers", "N", kShape, "Default 4."},
    {kWorkload, "--consumers", "N", kShape, "They share out the partitions. Default 0."},
    {kWorkload, "--backlog", "SIZE", kBench | kVaries | kShapes,
     "The consumers read so much cold data, and not the tail."},
    {kWorkload, "--rate", "RECORDS_PER_S", kShape,
     "Over all producers. Default 0: as fast as it goes."},
    {kWorkload, "--acks", "0|1|all", kShape, "Default all."},
    {kWorkload, "--compression", "CODEC", kVaried, "none, gzip, snappy, lz4 or zstd."},
    {kRun, "--max-p99", "TIME", kVaried,
     "The p99 that tune, or a ramp's step, must hold. For a ramp, 10ms."},
    {kRun, "--budget", "TIME", kTune, "For the whole search. Default 3m."},
    {kRun, "--duration", "TIME", kVaried,
     "Of each run. Default 5s; less for all scenarios and for tune."},
    {kRun, "--warmup", "TIME", kVaried, "Unmeasured load before each run. Default 1s."},
    {kRun, "--repeat", "N", kBench, "Make each run N times, in rounds, and show the median."},
    {kRun, "--sweep", "KEY=V1,V2", kBench | kShapes,
     "Run with each value of a flag or setting. Repeat it for a grid."},
    {kRun, "--io-paths", nullptr, kBench | kShapes,
     "Compare direct and buffered writes, journal on and off, splice and copy."},
    {kRun, "--precondition", "SIZE", kBoth, "Write so much to each drive first."},
    {kRun, "--max-data", "SIZE", kBoth,
     "What a run may store on each drive. Default: half of what is free."},
    {kRun, "--generator-cpus", "LIST", kBoth, "Default: those that the broker does not have."},
    {kRun, "--timeout", "TIME", kBoth, "Give up on a broker that is silent so long. Default 30s."},
    {kRun, "--no-probe", nullptr, kBoth, "Do not measure the drives' limits."},
    {kRun, "--no-read-back", nullptr, kBench, "Do not check that the records are all there."},
    {kRun, "--final-sync", nullptr, kBench, "Time a sync of this host's disks after each run."},
    {kRun, "--keep-topic", nullptr, kBench, "Leave each run's topic on the --brokers."},
    {kBroker, "--brokers", "HOST:PORT,...", kBench,
     "Any Kafka endpoint, in place of a broker of its own."},
    {kBroker, "-X", "KEY=VALUE", kBench,
     "A client property for TLS or SASL, by librdkafka's name. Repeatable."},
    {kBroker, "-F", "FILE", kBench, "A file of those, which keeps a password out of sight."},
    {kBroker, "--engine", nullptr, kBoth,
     "Call the library in this process, with no broker or sockets."},
    {kBroker, "--server-pid", "PID,...", kBench,
     "The processes of the --brokers, for their CPU time."},
    {kBroker, "--data-dir", "DIR", kBoth,
     "Holds the scratch data. Repeat it for each drive. Default ."},
    {kBroker, "--shards", "N", kVaried, "Of each broker. Default: one for each of its CPUs."},
    {kBroker, "--cpus", "LIST", kBoth, "The brokers share them out. Default: the first half."},
    {kBroker, "--durability", "fsync|write", kVaried,
     "Default fsync. For others' brokers, only a label."},
    {kBroker, "--transport", "tcp|dpdk|auto", kVaried,
     "Between replicas. DPDK gets virtual ports, as root."},
    {kBroker, "--config", "FILE", kBoth,
     "Settings for its own broker, without their addresses and directories."},
    {kBroker, "--set", "KEY=VALUE", kBoth,
     "A topic setting, or one of its own broker's. Repeatable."},
    {kResults, "--out", "FILE", kTune, "The broker's settings. Default millrace-tuned.properties."},
    {kResults, "--json", "FILE", kBoth,
     "Write the results there too; - prints them in place of the table."},
    {kResults, "--csv", "FILE", kBench, "The same, with a row for each run."},
    {kResults, "--html", "FILE", kBoth, "The same, as one page with charts."},
});

}  // namespace

std::span<const FlagInfo> flag_table() {
  return kFlags;
}

Error wrong(std::string_view flag, std::string_view reason) {
  return make_error(ErrorCode::kInvalidArgument, "{}: {}", flag, reason);
}

std::span<const std::string> Flags::values(std::string_view flag) const {
  return has(flag) ? values_.find(flag)->second : std::span<const std::string>();
}

void Flags::underlay(const Flags& lesser) {
  for (const auto& [flag, values] : lesser.values_) {
    if (!has(flag) || flag == "--set") {
      values_[flag].insert(values_[flag].begin(), values.begin(), values.end());
    }
  }
}

Result<std::string> flag_for_key(std::string_view key) {
  std::string name = lower_case(key.substr(std::min(key.find_first_not_of('-'), key.size())));
  std::ranges::replace(name, '_', '-');
  std::vector<std::string_view> names;
  for (const FlagInfo& flag : kFlags) {
    if ((flag.uses & kVaries) != 0) {
      names.push_back(std::string_view(flag.name).substr(2));
    }
  }
  if (std::ranges::count(names, name) > 0) {
    return "--" + name;
  }
  if (key.find('.') != std::string_view::npos || (key != "cpus" && find_setting(key) != nullptr)) {
    return "--set";
  }
  return make_error(
      ErrorCode::kInvalidArgument,
      "\"{}\" is neither a setting nor a flag that can differ between runs; the nearest is {}", key,
      nearest_name(name, names));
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

Result<std::string> parse_path(std::string_view text) {
  if (text.empty()) {
    return Error{ErrorCode::kInvalidArgument, "the path is empty"};
  }
  return std::string(text);
}

}  // namespace millrace::bench
