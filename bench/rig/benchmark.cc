#include "bench/rig/benchmark.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "bench/embedded/engine_driver.h"
#include "bench/load/cpu_time.h"
#include "bench/load/generator.h"
#include "bench/rig/disk_guard.h"
#include "bench/rig/local_brokers.h"
#include "core/io/interruption.h"
#include "core/io/uring/uring_runtime.h"
#include "core/settings/kafka_settings.h"
#include "core/settings/table.h"

namespace millrace::bench {
namespace {

/// Each producer needs a descriptor for each broker.
void raise_open_file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Duration timed_sync() {
  const Instant start = std::chrono::steady_clock::now();
  sync();
  return std::chrono::steady_clock::now() - start;
}

bool is_topic_setting(std::string_view name) {
  return find_topic_setting(name) != nullptr || is_unsupported_topic_setting(name) ||
         std::ranges::count(fixed_topic_settings(), name, &FixedSetting::name) > 0;
}

class Benchmark {
 public:
  Benchmark(const BenchmarkOptions& options, const Logger& progress, Report& report)
      : options_(options),
        progress_(progress),
        report_(report),
        plan_{.brokers = options.brokers},
        observers_{.server_processes = options.server_processes,
                   .disk_filling = [this] { return disk_ && disk_->is_filling(); }} {}

  Result<void> run() {
    MR_TRY(process_cpu_time(options_.server_processes));
    MR_TRY(place_cpus());
    describe_setting();
    MR_TRY(watch_disk());
    if (needs_ports()) {
      if (std::ranges::max(options_.workloads, {}, &Workload::nodes).nodes() < 2) {
        return Error{ErrorCode::kInvalidArgument,
                     "DPDK is used only between replicas; add --replicas 3"};
      }
      MR_TRY(enter_hub());
    }

    const cpu_set_t generator_cpus = cpu_set_of(cpus_.generator);
    sched_setaffinity(0, sizeof(generator_cpus), &generator_cpus);
    return options_.engine ? load_engine() : load_brokers();
  }

 private:
  Result<void> load_engine() {
    std::map<std::string, std::string> settings = options_.settings;
    std::erase_if(settings, [](const auto& setting) { return is_topic_setting(setting.first); });
    settings["durability"] = report_.durability;
    settings.try_emplace("cpus", cpu_list_text(cpus_.broker));
    settings.try_emplace("shards", std::to_string(options_.shards));
    const auto engine = open_engine_driver(data_directory(), settings, cpus_.generator.size());
    MR_TRY(engine);
    progress_.info("opened an engine on CPUs {}; its callers run on {}",
                   cpu_list_text(cpus_.broker), cpu_list_text(cpus_.generator));
    return run_workloads(**engine, [](const Workload&) { return Result<void>{}; });
  }

  Result<void> load_brokers() {
    const auto runtime = start_uring_runtime({.cpus = cpus_.generator}, progress_);
    MR_TRY(runtime);
    Generator generator(**runtime, options_.timeout);
    return run_workloads(generator, [&](const Workload& workload) {
      return starts_broker() ? provide_brokers(generator, workload.nodes()) : Result<void>{};
    });
  }

  Result<void> run_workloads(Driver& driver, const auto& prepare) {
    for (const Workload& workload : options_.workloads) {
      MR_TRY(prepare(workload));
      progress_.info("{}: {}", workload.name, workload.describe());
      for (size_t repeat = 0; repeat < options_.repeats && !interrupted(); ++repeat) {
        MR_TRY(explained(run_once(driver, workload)));
      }
      if (interrupted()) {
        break;
      }
    }
    return {};
  }

  /// Or an engine.
  [[nodiscard]] bool starts_broker() const { return options_.brokers.empty(); }
  [[nodiscard]] bool needs_ports() const {
    const auto transport = options_.settings.find("replication.transport");
    return starts_broker() && transport != options_.settings.end() &&
           (transport->second == "dpdk" || transport->second == "auto");
  }
  [[nodiscard]] std::string data_directory() const { return options_.data_directory.value_or("."); }

  Result<void> place_cpus() {
    const std::vector<int> allowed = allowed_cpus();
    const size_t half = std::max<size_t>(allowed.size() / 2, 1);
    const size_t nodes = std::ranges::max(options_.workloads, {}, &Workload::nodes).nodes();
    const size_t wanted = options_.shards > 0 ? options_.shards * nodes : half;
    auto cpus = plan_cpus(options_.cpus, allowed, starts_broker() ? wanted : 0);
    MR_TRY(cpus);
    cpus_ = std::move(*cpus);
    if (cpus_.overlaps()) {
      progress_.warn("the generator shares a CPU with the broker, and will slow it down");
    }
    return {};
  }

  void describe_setting() {
    report_.host = describe_host();
    report_.durability = options_.durability.value_or(starts_broker() ? "fsync" : "unknown");
    report_.engine = options_.engine;
    report_.broker_cpus = cpus_.broker;
    report_.generator_cpus = cpus_.generator;
    report_.settings = options_.settings;
    for (const Endpoint& broker : options_.brokers) {
      report_.brokers.push_back(broker.text());
    }
  }

  Result<void> watch_disk() {
    if (starts_broker()) {
      std::error_code failure;
      std::filesystem::create_directories(data_directory(), failure);
      if (failure) {
        return system_error(failure.value(),
                            fmt::format("cannot make --data-dir {}", data_directory()));
      }
    } else if (!options_.data_directory) {
      return {};
    }
    auto disk = DiskGuard::watch(data_directory());
    MR_TRY(disk);
    disk_ = std::move(*disk);
    return {};
  }

  [[nodiscard]] std::vector<std::string> broker_flags() const {
    std::vector<std::string> flags{"--durability", report_.durability};
    if (options_.shards > 0) {
      flags.insert(flags.end(), {"--shards", std::to_string(options_.shards)});
    }
    for (const auto& [name, value] : options_.settings) {
      if (!is_topic_setting(name)) {
        flags.insert(flags.end(), {"--set", fmt::format("{}={}", name, value)});
      }
    }
    return flags;
  }

  [[nodiscard]] std::map<std::string, std::string> topic_settings(const Workload& workload) const {
    std::map<std::string, std::string> settings = options_.settings;
    if (starts_broker()) {
      std::erase_if(settings, [](const auto& setting) { return !is_topic_setting(setting.first); });
    }
    if (workload.replicas > 1) {
      settings.try_emplace("min.insync.replicas", std::to_string((workload.replicas / 2) + 1));
    }
    return settings;
  }

  /// Keeps those of the last workload if they are as many.
  Result<void> provide_brokers(Generator& generator, size_t count) {
    if (brokers_ && brokers_->endpoints().size() == count) {
      return {};
    }
    brokers_.reset();
    auto brokers =
        LocalBrokers::start(data_directory(), count, cpus_.broker, broker_flags(), needs_ports());
    MR_TRY(brokers);
    brokers_ = std::move(*brokers);
    plan_.brokers = brokers_->endpoints();
    observers_.server_processes = brokers_->processes();
    if (count > 1) {
      MR_TRY(explained(generator.await_cluster(plan_.brokers)));
    }
    progress_.info("started {} on CPUs {}; the generator runs on {}",
                   count == 1 ? "a broker" : fmt::format("ZooKeeper and {} nodes", count),
                   cpu_list_text(cpus_.broker), cpu_list_text(cpus_.generator));
    return {};
  }

  Result<void> run_once(Driver& driver, const Workload& workload) {
    if (disk_) {
      MR_TRY(disk_->await_room());
    }
    plan_.name = fmt::format("millrace-bench-{}-{:08x}", workload.name, random_());
    plan_.partitions = workload.partitions;
    plan_.replicas = workload.replicas;
    plan_.settings = topic_settings(workload);
    Result<void> outcome = driver.create_topic(plan_);
    // A creation that has timed out may yet succeed.
    const bool may_exist = outcome || outcome.error().code == ErrorCode::kTimedOut;
    if (outcome) {
      outcome = measure(driver, workload);
    }
    if (may_exist && !options_.keep_topics && (outcome || !starts_broker())) {
      if (const Result<void> deleted = driver.delete_topic(plan_); !deleted) {
        progress_.warn("topic {} may be left behind: {}", plan_.name, deleted.error().message);
      }
    }
    return outcome;
  }

  Result<void> measure(Driver& driver, const Workload& workload) {
    const Result<Measurement> measurement = driver.run(workload, plan_, observers_);
    MR_TRY(measurement);
    // This comes before the topic's deletion, which would drop its dirty pages unwritten.
    const auto sync_time = options_.final_sync ? std::optional(timed_sync()) : std::nullopt;
    RunReport& run = report_.runs.emplace_back(summarise(workload, *measurement, sync_time));
    run.topic = plan_.name;
    if (const auto fallback = brokers_ ? brokers_->line_with("not DPDK") : std::nullopt) {
      progress_.warn("this is not a measure of DPDK alone: {}", *fallback);
    }
    progress_.info("{}: {:.1f} MB/s, {:.0f} records/s", workload.name, run.produce.mb_per_s,
                   run.produce.records_per_s);
    return {};
  }

  /// Our own brokers' logs go away with their directory, so a failure quotes them.
  [[nodiscard]] Result<void> explained(Result<void> outcome) const {
    if (!outcome && brokers_ &&
        (outcome.error().code == ErrorCode::kClosed || outcome.error().code == ErrorCode::kIo ||
         outcome.error().code == ErrorCode::kTimedOut)) {
      outcome.error().message += fmt::format(" ({})", brokers_->last_words());
    }
    return outcome;
  }

  const BenchmarkOptions& options_;
  const Logger& progress_;
  Report& report_;
  TopicPlan plan_;
  Observers observers_;
  CpuPlan cpus_;
  std::optional<DiskGuard> disk_;
  std::unique_ptr<LocalBrokers> brokers_;
  std::random_device random_;
};

}  // namespace

Result<void> run_benchmark(const BenchmarkOptions& options, const Logger& progress,
                           Report& report) {
  defer_interruptions();
  raise_open_file_limit();
  Result<void> outcome = Benchmark(options, progress, report).run();
  if (interrupted()) {
    return Error{ErrorCode::kClosed, "interrupted"};
  }
  return outcome;
}

}  // namespace millrace::bench
