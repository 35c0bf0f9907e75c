#include "cli/serve.h"

#include <fmt/format.h>

#include <csignal>
#include <memory>

#include "broker/metrics/metrics_server.h"
#include "broker/server/broker.h"
#include "cli/stderr_log.h"
#include "core/io/descriptor_plan.h"
#include "core/io/uring/uring_runtime.h"
#include "core/settings/addresses.h"
#include "engine/api/engine.h"

namespace millrace {
namespace {

/// Threads inherit the mask, so the signals wait until somebody asks for them.
sigset_t block_signals() {
  // Either of these would end the process, where an error from the call is enough.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGHUP);
  ::sigaddset(&signals, SIGINT);
  ::sigaddset(&signals, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

class Node {
 public:
  Node(const LoadedSettings& loaded, Runtime& runtime, const Logger& logger)
      : settings_(loaded.settings),
        ignored_(loaded.ignored),
        runtime_(runtime),
        logger_(logger),
        monitor_(runtime, settings_) {}

  Result<void> start() {
    MR_TRY(start_metrics());
    auto engine = runtime_.block_on(Engine::open(runtime_.shards(), settings_));
    MR_TRY(engine);
    engine_ = std::move(*engine);
    auto broker =
        runtime_.block_on(Broker::start(runtime_.shards(), *engine_, engine_->settings()));
    MR_TRY(broker);
    broker_ = std::move(*broker);
    monitor_.begin_serving(*engine_, *broker_);

    for (const std::unique_ptr<Door>& door : broker_->doors()) {
      logger_.info("the listener {} speaks {} on {}", door->name, name_of(door->protocol),
                   door->bound.text());
    }
    if (metrics_) {
      announce_metrics();
    }
    if (!ignored_.empty()) {
      logger_.warn("these settings have no effect on Millrace: {}", fmt::join(ignored_, ", "));
    }
    logger_.info("ready on {} with shards={} durability={} log.dirs={}", broker_->endpoint().text(),
                 runtime_.shards().size(), settings_.text(Setting::kDurability),
                 settings_.text(Setting::kLogDirs));
    return {};
  }

  /// A shard that never comes back cannot report itself, so that is done here meanwhile.
  void await_stop(const sigset_t& signals) const {
    constexpr timespec kHealthInterval{.tv_sec = Monitor::kStallMax.count()};
    while (true) {
      const int signal = ::sigtimedwait(&signals, nullptr, &kHealthInterval);
      if (signal == SIGINT || signal == SIGTERM) {
        logger_.info("stopping on {}", signal == SIGINT ? "SIGINT" : "SIGTERM");
        return;
      }
      if (signal == SIGHUP) {
        logger_.info(
            "SIGHUP changes nothing: TLS files are read again by themselves, and settings need a "
            "restart");
      }
      if (const Result<void> health = monitor_.health(); !health) {
        logger_.error("{}", health.error().message);
      }
    }
  }

  /// Stops whatever start() got as far as starting.
  Result<void> stop() {
    monitor_.end_serving();
    if (broker_) {
      runtime_.block_on(broker_->stop());
      runtime_.destroy(std::move(broker_));
    }
    if (!engine_) {
      return {};
    }
    Result<void> closed = runtime_.block_on(engine_->close());
    runtime_.destroy(std::move(engine_));
    return closed;
  }

 private:
  Result<void> start_metrics() {
    const std::string_view listener = settings_.text(Setting::kMetricsListener);
    if (listener.empty()) {
      return {};
    }
    const HostPort address = parse_host_port(listener).value();
    const Endpoint endpoint{address.host, address.port};
    auto metrics = MetricsServer::start(endpoint, monitor_);
    MR_TRY(metrics);
    metrics_ = std::move(*metrics);
    metrics_endpoint_ = {endpoint.host, metrics_->port()};
    return {};
  }

  void announce_metrics() const {
    const Endpoint& endpoint = metrics_endpoint_;
    logger_.info("metrics on {}", endpoint.text());
    if (!endpoint.is_loopback() && endpoint.host != "localhost") {
      logger_.warn(
          "metrics.listener has no authentication, so anybody who can reach {} may see the names "
          "of topics and groups; keep it on a private network",
          endpoint.text());
    }
  }

  const Settings& settings_;
  const std::vector<std::string>& ignored_;
  Runtime& runtime_;
  const Logger& logger_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Broker> broker_;
  Monitor monitor_;
  std::unique_ptr<MetricsServer> metrics_;
  Endpoint metrics_endpoint_;
};

}  // namespace

Result<void> serve(const LoadedSettings& loaded) {
  raise_open_file_limit();
  const sigset_t signals = block_signals();
  const Logger logger = stderr_logger(loaded.settings);
  const auto runtime = start_uring_runtime(RuntimeOptions::from(loaded.settings), logger);
  MR_TRY(runtime);

  Node node(loaded, **runtime, logger);
  const Result<void> started = node.start();
  if (started) {
    node.await_stop(signals);
  }
  const Result<void> stopped = node.stop();
  MR_TRY(started);
  MR_TRY(stopped);
  logger.info("stopped cleanly");
  return {};
}

}  // namespace millrace
