#include "bench/embedded/engine_driver.h"

#include <unistd.h>

#include "bench/embedded/thread_load.h"
#include "bench/load/cpu_time.h"
#include "bench/rig/scratch.h"

namespace millrace::bench {
namespace {

std::vector<millrace_setting> plain_settings(const std::map<std::string, std::string>& settings) {
  std::vector<millrace_setting> plain;
  plain.reserve(settings.size());
  for (const auto& [name, value] : settings) {
    plain.push_back({name.c_str(), value.c_str()});
  }
  return plain;
}

class EngineRun final : public TimedRun {
 public:
  EngineRun(const Workload& workload, const Observers& observers,
            std::span<millrace_partition* const> partitions, size_t threads)
      : TimedRun(workload, observers) {
    threads = std::min(threads, std::max(workload.producers, workload.consumers));
    for (size_t index = 0; index < threads; ++index) {
      loads_.emplace_back(workload, partitions, index, threads);
    }
  }

  Result<Measurement> measure() {
    produce();
    Result<void> outcome;
    for (ThreadLoad& load : loads_) {
      const Result<void> finished = load.finish();
      outcome = outcome ? finished : outcome;
      count(load.produced(), load.consumed(), load.overdue(), load.cpu_share());
    }
    MR_TRY(outcome);
    return conclude();
  }

 private:
  void start(Instant time) override {
    for (ThreadLoad& load : loads_) {
      load.start(time);
    }
  }

  void end_warmup() override { enter(ThreadLoad::Phase::kMeasured); }

  void stop_producers() override {
    enter(ThreadLoad::Phase::kStopping);
    std::ranges::for_each(loads_, &ThreadLoad::await_producers);
  }

  bool has_failed() override { return std::ranges::any_of(loads_, &ThreadLoad::has_failed); }

  /// That of all threads but the load's.
  std::optional<Duration> server_cpu_time() override {
    Result<Duration> time = process_cpu_time(std::array{::getpid()});
    if (!time) {
      return std::nullopt;
    }
    for (ThreadLoad& load : loads_) {
      *time -= load.cpu_time();
    }
    return *time;
  }

  void enter(ThreadLoad::Phase phase) {
    for (ThreadLoad& load : loads_) {
      load.enter(phase);
    }
  }

  std::deque<ThreadLoad> loads_;
};

class EngineDriver final : public Driver {
 public:
  EngineDriver(std::unique_ptr<Scratch> scratch, millrace_engine* engine, size_t threads)
      : scratch_(std::move(scratch)), engine_(engine), threads_(threads) {}
  ~EngineDriver() override { millrace_engine_free(engine_); }

  Result<void> create_topic(const TopicPlan& plan) override {
    const std::vector<millrace_setting> settings = plain_settings(plan.settings);
    const millrace_topic_options options{.partitions = static_cast<int32_t>(plan.partitions),
                                         .settings = settings.data(),
                                         .setting_count = settings.size()};
    return checked(millrace_create_topic(engine_, plan.name.c_str(), &options, nullptr));
  }

  Result<void> delete_topic(const TopicPlan& plan) override {
    return checked(millrace_delete_topic(engine_, plan.name.c_str(), nullptr));
  }

  Result<Measurement> run(const Workload& workload, const TopicPlan& plan,
                          const Observers& observers) override {
    std::vector<millrace_partition*> partitions(plan.partitions);
    Result<void> opened;
    for (int32_t index = 0; opened && index < std::ssize(partitions); ++index) {
      opened =
          checked(millrace_partition_open(engine_, plan.name.c_str(), index, &partitions[index]));
    }
    Result<Measurement> measurement =
        opened ? EngineRun(workload, observers, partitions, threads_).measure() : opened.error();
    std::ranges::for_each(partitions, millrace_partition_free);
    return measurement;
  }

 private:
  const std::unique_ptr<Scratch> scratch_;
  millrace_engine* const engine_;
  const size_t threads_;
};

}  // namespace

Result<std::unique_ptr<Driver>> open_engine_driver(
    const std::string& parent_directory, const std::map<std::string, std::string>& settings,
    size_t threads) {
  auto scratch = Scratch::make(parent_directory);
  MR_TRY(scratch);
  const std::vector<millrace_setting> plain = plain_settings(settings);
  const millrace_open_options options{.directory = (*scratch)->path().c_str(),
                                      .settings = plain.data(),
                                      .setting_count = plain.size()};
  millrace_engine* engine = nullptr;
  MR_TRY(checked(millrace_open(&options, &engine)));
  return std::make_unique<EngineDriver>(std::move(*scratch), engine, threads);
}

}  // namespace millrace::bench
