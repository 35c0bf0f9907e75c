#include "bench/rig/target.h"

#include <unistd.h>

#include <thread>

#include "bench/rig/scrape.h"
#include "core/io/interruption.h"

namespace millrace::bench {
namespace {

constexpr Duration kQuietInterval = std::chrono::milliseconds(40);
constexpr Duration kQuietTimeout = std::chrono::seconds(60);

std::vector<std::string> serve_flags(const Site& site, const Trial& trial) {
  std::vector<std::string> flags{"--durability", durability_of(site, trial)};
  if (trial.shards > 0) {
    flags.insert(flags.end(), {"--shards", std::to_string(trial.shards)});
  }
  SettingMap settings = trial.node_settings();
  settings["listener.security.protocol.map"] =
      fmt::format("PLAINTEXT:{}", name_of(site.security.protocol));
  for (const auto& [name, value] : settings) {
    flags.insert(flags.end(), {"--set", fmt::format("{}={}", name, value)});
  }
  flags.insert(flags.end(), {"--log-level", "info", "--log-format", "text"});  // Its log is read.
  return flags;
}

}  // namespace

std::string durability_of(const Site& site, const Trial& trial) {
  return trial.durability.value_or(site.has_own_broker() ? "fsync" : "unknown");
}

Result<std::unique_ptr<Target>> Target::start(const Site& site, const Trial& trial,
                                              Generator* generator, bool is_in_hub) {
  std::unique_ptr<Target> target(new Target(site));
  target->driver_ = generator;
  if (site.has_own_broker()) {
    auto scratch = Scratch::make(site.data_directories);
    MR_TRY(scratch);
    target->scratch_ = std::move(*scratch);
    MR_TRY(site.engine ? target->open_engine(trial)
                       : target->start_brokers(trial, *generator, is_in_hub));
    target->await_quiet();
  }
  return target;
}

// A new node fills its journals with zeros, once in its life. That is no part of any load.
void Target::await_quiet() const {
  const Instant deadline = now() + kQuietTimeout;
  uint64_t written = UINT64_MAX;
  for (uint64_t before = 0;
       std::exchange(before, written) != written && now() < deadline && !interrupted();) {
    std::this_thread::sleep_for(kQuietInterval);
    written = 0;
    for (std::vector<ShardCounters>& node : counters()) {
      for (ShardCounters& shard : node) {
        written += shard["written_bytes"];
      }
    }
  }
}

Result<void> Target::open_engine(const Trial& trial) {
  SettingMap settings = trial.node_settings();
  settings["log.dirs"] = scratch_->list("engine");
  settings["durability"] = durability_of(site_, trial);
  settings["cpus"] = cpu_list_text(site_.cpus.broker);
  settings.try_emplace("shards", std::to_string(trial.shards));
  auto engine = EngineDriver::open(settings, site_.cpus.generator.size());
  MR_TRY(engine);
  engine_ = std::move(*engine);
  driver_ = engine_.get();
  processes_ = {::getpid()};
  return {};
}

Result<void> Target::start_brokers(const Trial& trial, Generator& generator, bool is_in_hub) {
  flags_ = serve_flags(site_, trial);
  auto local =
      LocalBrokers::start(*scratch_, trial.workload.nodes(), site_.cpus.broker, flags_, is_in_hub);
  MR_TRY(local);
  local_ = std::move(*local);
  brokers_ = local_->endpoints();
  processes_ = local_->processes();
  const Result<void> formed =
      brokers_.size() > 1 ? generator.await_cluster(brokers_) : Result<void>{};
  return formed ? formed : explained(formed.error());
}

bool Target::suits(const Trial& trial) const {
  return !site_.has_own_broker() ||
         (brokers_.size() > 1 && brokers_.size() == trial.workload.nodes() &&
          flags_ == serve_flags(site_, trial));
}

const std::vector<std::string>& Target::directories() const {
  return scratch_ ? scratch_->paths() : site_.data_directories;
}

std::vector<std::vector<ShardCounters>> Target::counters() const {
  std::vector<std::vector<ShardCounters>> nodes;
  if (engine_) {
    nodes.push_back(engine_->counters());
  } else if (local_) {
    std::ranges::transform(local_->metrics(), std::back_inserter(nodes), scrape);
  }
  return nodes;
}

std::optional<std::string> Target::dpdk_fallback() const {
  return local_ ? local_->line_with("not DPDK") : std::nullopt;
}

Error Target::explained(Error error) const {
  if (local_ && (error.code == ErrorCode::kClosed || error.code == ErrorCode::kIo ||
                 error.code == ErrorCode::kTimedOut)) {
    error.message += fmt::format(" ({})", local_->last_words());
  }
  return error;
}

}  // namespace millrace::bench
