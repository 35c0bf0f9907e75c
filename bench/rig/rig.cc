#include "bench/rig/rig.h"

#include <algorithm>
#include <filesystem>
#include <random>

#include "bench/load/cpu_time.h"
#include "bench/rig/device_probe.h"
#include "bench/rig/run.h"
#include "core/io/descriptor_plan.h"
#include "core/io/interruption.h"
#include "core/io/uring/uring_runtime.h"

namespace millrace::bench {
namespace {

Result<void> make_data_directories(const Site& site) {
  for (const std::string& directory : site.data_directories) {
    std::error_code failure;
    std::filesystem::create_directories(directory, failure);
    if (failure) {
      return system_error(failure.value(), fmt::format("cannot make --data-dir {}", directory));
    }
  }
  return {};
}

class LocalRig final : public Rig {
 public:
  LocalRig(Site site, const Progress& progress) : site_(std::move(site)), progress_(progress) {}

  Result<void> prepare(std::span<const Trial> trials) {
    MR_TRY(process_cpu_time(site_.server_processes));
    MR_TRY(place_cpus(trials));
    if (site_.has_own_broker()) {
      for (const Trial& trial : trials) {
        MR_TRY(trial.effective_settings());
      }
      MR_TRY(make_data_directories(site_));
      MR_TRY(provide_ports(trials));
    }
    auto disk = DiskGuard::watch(site_.data_directories, site_.data_bytes_max);
    MR_TRY(disk);
    disk_ = std::move(*disk);
    describe_setup();
    const cpu_set_t generator_cpus = cpu_set_of(site_.cpus.generator);
    sched_setaffinity(0, sizeof(generator_cpus), &generator_cpus);
    if (site_.precondition_bytes > 0) {
      MR_TRY(precondition());
    }
    if (!site_.engine) {
      auto runtime = start_uring_runtime({.cpus = site_.cpus.generator}, progress_.log);
      MR_TRY(runtime);
      runtime_ = std::move(*runtime);
      generator_ = std::make_unique<Generator>(*runtime_, site_.timeout, site_.security);
    }
    return {};
  }

  [[nodiscard]] const Setup& setup() const override { return setup_; }
  [[nodiscard]] uint64_t room_bytes() const override { return disk_.room_bytes(); }

  void probe(Duration time) override {
    if (!site_.probes || !site_.has_own_broker()) {
      return;
    }
    target_.reset();
    for (auto use = drives_.begin(); use != drives_.end() && !interrupted(); ++use) {
      const auto twin = std::ranges::find(drives_.begin(), use, use->drive.number,
                                          [](const DriveUse& each) { return each.drive.number; });
      const Result<DeviceLimit> limit =
          twin != use && twin->limit ? *twin->limit : probe_one(*use, time);
      if (limit) {
        use->limit = *limit;
      } else {
        progress_.log.warn("the drive's limit is unknown: {}", limit.error().message);
      }
    }
  }

  Result<RunReport> run(const Trial& trial) override {
    MR_TRY(provide_target(trial));
    MR_TRY(disk_.begin_run());
    const TopicPlan plan{
        .brokers = target_->brokers(),
        .name = fmt::format("millrace-bench-{}-{:08x}", trial.workload.name, random_()),
        .partitions = trial.workload.partitions,
        .replicas = trial.workload.replicas,
        .settings = trial.topic_settings(site_.has_own_broker())};
    const Result<void> created = target_->driver().create_topic(plan);
    Result<RunReport> run = created ? measure(trial, plan) : created.error();
    if (!run) {
      run = target_->explained(run.error());
    }
    // A creation that has timed out may yet succeed.
    const bool may_exist = created || created.error().code == ErrorCode::kTimedOut;
    if (site_.has_own_broker() && !(run && target_->suits(trial))) {
      target_.reset();
    } else if (may_exist && !site_.keep_topics) {
      if (const Result<void> deleted = target_->driver().delete_topic(plan); !deleted) {
        progress_.log.warn("topic {} may be left behind: {}", plan.name, deleted.error().message);
      }
    }
    return run;
  }

 private:
  Result<void> place_cpus(std::span<const Trial> trials) {
    const std::vector<int> allowed = allowed_cpus();
    const Cores cores = cores_of(allowed);
    size_t wanted = 0;
    for (const Trial& trial : trials) {
      const size_t half = std::max<size_t>(cores.size() / 2, 1);
      wanted = std::max(wanted, trial.shards > 0 ? trial.shards * trial.workload.nodes() : half);
    }
    if (site_.cpus.broker.empty()) {
      site_.cpus.broker = cpus_of(site_.server_processes, allowed);
    }
    auto cpus = plan_cpus(site_.cpus, cores, site_.has_own_broker() ? wanted : 0);
    MR_TRY(cpus);
    site_.cpus = std::move(*cpus);
    if (site_.cpus.overlaps()) {
      progress_.log.warn("the generator shares a CPU with the broker, and will slow it down");
    }
    return {};
  }

  Result<void> provide_ports(std::span<const Trial> trials) {
    is_in_hub_ = std::ranges::any_of(trials, &Trial::uses_dpdk);
    if (is_in_hub_ &&
        std::ranges::all_of(trials, [](const Trial& each) { return each.workload.nodes() < 2; })) {
      return Error{ErrorCode::kInvalidArgument,
                   "DPDK is used only between replicas; add --replicas 3"};
    }
    return is_in_hub_ ? enter_hub() : Result<void>{};
  }

  void describe_setup() {
    setup_ = {.host = describe_host(site_.data_directories),
              .engine = site_.engine,
              .security_protocol = std::string(name_of(site_.security.protocol)),
              .broker_cpus = site_.cpus.broker,
              .generator_cpus = site_.cpus.generator};
    for (const Endpoint& broker : site_.brokers) {
      setup_.brokers.push_back(broker.text());
    }
    for (const Drive& drive : setup_.host.drives) {
      drives_.push_back({.drive = drive});
    }
  }

  // The files stay, since a drive that is told of their deletion would be fresh again.
  Result<void> precondition() {
    auto scratch = Scratch::make(site_.data_directories);
    MR_TRY(scratch);
    preconditioned_ = std::move(*scratch);
    for (size_t index = 0; const std::string& path : preconditioned_->paths()) {
      const size_t sharers =
          std::ranges::count(setup_.host.drives, drives_[index++].drive.number, &Drive::number);
      const ProbeGround ground{path, disk_.room_bytes() / 2 / sharers, site_.cpus.broker.front()};
      const auto done = precondition_device(ground, site_.precondition_bytes, progress_);
      MR_TRY(done);
      setup_.preconditions.push_back(*done);
    }
    return disk_.begin_run();
  }

  Result<DeviceLimit> probe_one(const DriveUse& use, Duration time) {
    const auto scratch = Scratch::make({use.drive.directory});
    MR_TRY(scratch);
    return probe_device(
        {(*scratch)->paths().front(), disk_.room_bytes() / 2, site_.cpus.broker.front()}, time,
        progress_);
  }

  Result<void> provide_target(const Trial& trial) {
    if (target_ && !target_->suits(trial)) {
      target_.reset();
    }
    if (target_) {
      disk_.await_reclaim();
      return {};
    }
    auto target = Target::start(site_, trial, generator_.get(), is_in_hub_);
    MR_TRY(target);
    target_ = std::move(*target);
    const size_t nodes = trial.workload.nodes();
    if (site_.has_own_broker() && std::exchange(announced_nodes_, nodes) != nodes) {
      const std::string one = site_.engine ? "an engine" : "a broker";
      progress_.log.info("started {} on CPUs {}; the generator runs on {}",
                         nodes == 1 ? one : fmt::format("ZooKeeper and {} nodes", nodes),
                         cpu_list_text(site_.cpus.broker), cpu_list_text(site_.cpus.generator));
    }
    return {};
  }

  Result<RunReport> measure(const Trial& trial, const TopicPlan& plan) {
    const Result<Topic> topic = target_->driver().await_topic(plan);
    MR_TRY(topic);
    Result<RunReport> run = make_run(trial, *topic, {site_, *target_, disk_, drives_, progress_});
    if (const std::optional<std::string> fallback = target_->dpdk_fallback()) {
      progress_.log.warn("this is not a measure of DPDK alone: {}", *fallback);
    }
    return run;
  }

  Site site_;
  const Progress& progress_;
  Setup setup_;
  DiskGuard disk_;
  std::vector<DriveUse> drives_;
  bool is_in_hub_ = false;
  size_t announced_nodes_ = 0;
  std::random_device random_;
  std::unique_ptr<Scratch> preconditioned_;
  std::unique_ptr<Runtime> runtime_;
  std::unique_ptr<Generator> generator_;
  std::unique_ptr<Target> target_;
};

}  // namespace

Result<std::unique_ptr<Rig>> Rig::open(Site site, std::span<const Trial> trials,
                                       const Progress& progress) {
  defer_interruptions();
  raise_open_file_limit();  // Each producer needs a descriptor for each broker.
  auto rig = std::make_unique<LocalRig>(std::move(site), progress);
  MR_TRY(rig->prepare(trials));
  return rig;
}

}  // namespace millrace::bench
