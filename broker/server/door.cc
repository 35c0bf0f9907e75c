#include "broker/server/door.h"

#include <utility>

namespace millrace {
namespace {

Task<Result<std::unique_ptr<Listener>>> listen_for_clients(ShardContext& home,
                                                           const ListenerPlan& plan) {
  const Endpoint endpoint{.host = plan.address.host, .port = plan.address.port};
  const auto backlog = static_cast<int>(plan.settings.number(Setting::kListenBacklog));
  auto listener = co_await home.network.listen(endpoint, backlog);
  if (listener.failed_with(ErrorCode::kBusy)) {
    co_return make_error(ErrorCode::kBusy,
                         "cannot listen on {}: the port is in use; stop the program that has it, "
                         "or choose another with --listen",
                         endpoint.text());
  }
  if (!listener) {
    co_return make_error(listener.error().code, "{}; choose another address with --listen",
                         listener.error().message);
  }
  co_return std::move(listener);
}

void warn_if_exposed(const Door& door, const Logger& logger) {
  if (door.bound.is_loopback()) {
    return;
  }
  if (!door.authenticates()) {
    logger.warn(
        "the listener {} on {} has no authentication, so anybody who can reach it may read, write "
        "and delete every topic; use SASL_SSL, or SSL with ssl.client.auth=required",
        door.name, door.bound.text());
  } else if (!door.tls && door.mechanisms.contains(Mechanism::kPlain)) {
    logger.warn(
        "the listener {} on {} takes PLAIN passwords unencrypted; use SASL_SSL, or take PLAIN out "
        "of sasl.enabled.mechanisms",
        door.name, door.bound.text());
  }
}

}  // namespace

Task<Result<std::unique_ptr<Door>>> Door::open(Shards shards, Engine& engine, ListenerPlan plan) {
  ShardContext& home = *shards.front();
  const Settings& settings = plan.settings;
  std::shared_ptr<TlsContext> tls;
  if (uses_tls(plan.protocol)) {
    const TlsOptions options = TlsOptions::from(settings, TlsRole::kServer);
    auto loaded = co_await TlsContext::load_beside(home, options);
    MR_CO_TRY(loaded);
    tls = std::move(*loaded);
  }
  auto listener = co_await listen_for_clients(home, plan);
  MR_CO_TRY(listener);

  const Endpoint bound = (*listener)->local();
  // No client learns the cluster's id before it has logged in.
  std::string decoy_key = engine.port(home.id).catalog().cluster_id.text();
  decoy_key += settings.text(Setting::kClusterSecret);
  auto door = std::make_unique<Door>(Door{
      .name = plan.name,
      .protocol = plan.protocol,
      .listener = std::move(*listener),
      .bound = bound,
      .advertised = {.host = plan.advertised.is_wildcard() ? "" : plan.advertised.host,
                     .port = plan.advertised.port == 0 ? bound.port : plan.advertised.port},
      .tls = std::move(tls),
      .mechanisms = parse_mechanisms(settings.text(Setting::kSaslEnabledMechanisms)).value(),
      .accounts = {engine.users(), parse_jaas(settings.text(Setting::kSaslJaasConfig)).value(),
                   std::move(decoy_key)},
      .login_request_bytes_max = static_cast<size_t>(settings.number(Setting::kSaslMaxReceiveSize)),
      .failed_login_delay = settings.milliseconds(Setting::kFailedAuthenticationDelayMs),
      .counters = std::deque<DoorCounters>(shards.size())});
  warn_if_exposed(*door, home.logger);
  co_return std::move(door);
}

}  // namespace millrace
