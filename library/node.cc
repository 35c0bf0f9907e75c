#include "library/node.h"

#include <fmt/ranges.h>

#include <csignal>

#include "core/io/broadcast.h"
#include "core/io/uring/uring_runtime.h"
#include "core/settings/listeners.h"

namespace millrace::library {
namespace {

/// Threads that start meanwhile inherit the mask. So the program's signals go to its own threads,
/// and a SIGPIPE or SIGXFSZ of ours does no harm. Faults and profilers' ticks belong where they
/// are.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t signals;
    ::sigfillset(&signals);
    for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) {
      ::sigdelset(&signals, signal);
    }
    ::pthread_sigmask(SIG_BLOCK, &signals, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

Result<std::unique_ptr<Runtime>> start_threads(const Settings& settings, const Logger& logger) {
  const SignalsBlocked blocked;
  return start_uring_runtime(RuntimeOptions::from(settings), logger);
}

/// The engine listens on none of them. They say where the caller's front does.
Result<FrontAddresses> front_addresses(const Settings& settings) {
  const auto plans = plan_listeners(settings);
  MR_TRY(plans);
  FrontAddresses addresses;
  for (const ListenerPlan& plan : *plans) {
    if (plan.protocol != SecurityProtocol::kPlaintext) {
      return make_error(
          ErrorCode::kInvalidSetting,
          "the library cannot give the listener {} TLS or SASL, which are for its front to "
          "provide; map it to PLAINTEXT in listener.security.protocol.map",
          plan.name);
    }
    addresses.push_back({plan.name, {plan.advertised.host, plan.advertised.port}});
  }
  return addresses;
}

}  // namespace

Node::Services::Services(Shards shards, Engine& engine, Home home)
    : coordinators(shards, engine, engine.settings()),
      bulletin(shards, home),
      topics(home, engine.settings(), bulletin, coordinators),
      positions(home, coordinators) {
  coordinators.start();
}

Result<std::shared_ptr<Node>> Node::open(const LoadedSettings& loaded, Logger::Sink log) {
  auto node = std::make_shared<Node>(std::move(log));
  std::vector<std::string> ignored = loaded.ignored;
  if (!loaded.settings.text(Setting::kMetricsListener).empty()) {
    ignored.emplace_back("metrics.listener");
  }
  if (!ignored.empty()) {
    node->logger_.warn("these settings have no effect here: {}", fmt::join(ignored, ", "));
  }
  auto runtime = start_threads(loaded.settings, node->logger_);
  MR_TRY(runtime);
  node->runtime_ = std::move(*runtime);
  node->desks_.resize(node->shards().size());

  const Result<void> started = node->runtime_->block_on(node->start(loaded.settings));
  if (!started) {
    [[maybe_unused]] const Result<void> closed = node->close();
    return started.error();
  }
  return node;
}

Node::~Node() {
  if (runtime_) {
    runtime_->block_on(dismantle());
  }
}

Result<void> Node::close() {
  std::call_once(closing_, [this] { close_outcome_ = runtime_->block_on(stop()); });
  return close_outcome_;
}

Task<Result<void>> Node::start(Settings settings) {
  const Result<FrontAddresses> addresses = front_addresses(settings);
  MR_CO_TRY(addresses);
  auto engine = co_await Engine::open(shards(), settings);
  MR_CO_TRY(engine);
  engine_ = std::move(*engine);
  const auto open = [this](ShardId shard) { return open_desk(shard); };
  MR_CO_TRY(co_await on_every_shard(shards(), open));
  services_.emplace(shards(), *engine_, desks_.front()->home());
  MR_CO_TRY(co_await engine_->announce(*addresses));
  co_await services_->bulletin.publish();
  co_return Result<void>{};
}

// It stops whatever start() got as far as starting.
Task<Result<void>> Node::stop() {
  if (!engine_) {
    co_return Result<void>{};
  }
  co_await engine_->hand_over();
  closed_ = true;
  if (services_) {
    co_await services_->bulletin.stop();
  }
  const auto finish_calls = [this](ShardId shard) { return stop_desk(shard); };
  MR_CO_TRY(co_await on_every_shard(shards(), finish_calls));
  if (services_) {
    co_await services_->coordinators.stop();
  }
  co_return co_await engine_->close();
}

Task<> Node::dismantle() {
  const auto remove = [this](ShardId shard) { return remove_desk(shard); };
  [[maybe_unused]] const Result<void> removed = co_await on_every_shard(shards(), remove);
  services_.reset();
  engine_.reset();
}

Task<Result<void>> Node::open_desk(ShardId shard) {
  auto desk = Desk::make({*shards()[shard.value], engine_->port(shard)});
  MR_CO_TRY(desk);
  desks_[shard.value] = std::move(*desk);
  co_return Result<void>{};
}

Task<Result<void>> Node::stop_desk(ShardId shard) {
  if (Desk* const desk = desks_[shard.value].get()) {
    co_await desk->stop();
  }
  co_return Result<void>{};
}

Task<Result<void>> Node::remove_desk(ShardId shard) {
  desks_[shard.value].reset();
  co_return Result<void>{};
}

}  // namespace millrace::library
