#include "cli/serve.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <csignal>
#include <memory>

#include "broker/metrics/metrics_server.h"
#include "broker/server/broker.h"
#include "cli/stderr_log.h"
#include "core/io/uring/uring_runtime.h"
#include "core/settings/addresses.h"
#include "engine/api/engine.h"

namespace millrace {
namespace {

/// The usual soft limit, 1,024, is there for select(). If raising it fails, we live within it.
void raise_open_file_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
}

/// Threads inherit the mask, so the signals wait until somebody asks for them.
sigset_t block_stop_signals() {
  // Either of these would end the process, where an error from the call is enough.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGINT);
  ::sigaddset(&signals, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

class Node {
 public:
  Node(const LoadedSettings& loaded, Runtime& runtime, const Logger& logger)
      : settings_(loaded.settings), ignored_(loaded.ignored), runtime_(runtime), logger_(logger) {}

  Result<void> start() {
    auto engine = runtime_.block_on(Engine::open(runtime_.shards(), settings_));
    MR_TRY(engine);
    engine_ = std::move(*engine);
    auto broker =
        runtime_.block_on(Broker::start(runtime_.shards(), *engine_, engine_->settings()));
    MR_TRY(broker);
    broker_ = std::move(*broker);
    MR_TRY(start_metrics());

    if (!ignored_.empty()) {
      logger_.warn("these settings have no effect on Millrace: {}", fmt::join(ignored_, ", "));
    }
    logger_.info("ready on {} with shards={} durability={} log.dirs={}", broker_->endpoint().text(),
                 runtime_.shards().size(), settings_.text(Setting::kDurability),
                 settings_.text(Setting::kLogDirs));
    return {};
  }

  /// Stops whatever start() got as far as starting.
  Result<void> stop() {
    metrics_.reset();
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
    Endpoint endpoint{address.host, address.port};
    auto metrics = MetricsServer::start(endpoint, runtime_.shards(), engine_->links());
    MR_TRY(metrics);
    metrics_ = std::move(*metrics);
    endpoint.port = metrics_->port();
    logger_.info("metrics on {}", endpoint.text());
    return {};
  }

  const Settings& settings_;
  const std::vector<std::string>& ignored_;
  Runtime& runtime_;
  const Logger& logger_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Broker> broker_;
  std::unique_ptr<MetricsServer> metrics_;
};

}  // namespace

Result<void> serve(const LoadedSettings& loaded) {
  raise_open_file_limit();
  const sigset_t stop_signals = block_stop_signals();
  const Logger logger = stderr_logger();
  const auto runtime = start_uring_runtime(RuntimeOptions::from(loaded.settings), logger);
  MR_TRY(runtime);

  Node node(loaded, **runtime, logger);
  const Result<void> started = node.start();
  if (started) {
    int signal = 0;
    ::sigwait(&stop_signals, &signal);
    logger.info("stopping on {}", signal == SIGINT ? "SIGINT" : "SIGTERM");
  }
  const Result<void> stopped = node.stop();
  MR_TRY(started);
  MR_TRY(stopped);
  logger.info("stopped cleanly");
  return {};
}

}  // namespace millrace
