#include "broker/server/broker.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <utility>

#include "broker/group/coordinators.h"
#include "broker/server/connection_limits.h"
#include "broker/server/shard_server.h"
#include "core/io/descriptor_plan.h"

namespace millrace {
namespace {

constexpr std::chrono::seconds kAcceptRetryPause{1};

/// How long a node goes on answering once it has handed over, so that its clients are told where to
/// go instead of meeting a closed socket.
constexpr std::chrono::milliseconds kFarewell{200};

class ListeningBroker final : public Broker {
 public:
  ListeningBroker(Shards shards, Engine& engine, Settings settings, Doors doors)
      : home_(*shards.front()),
        engine_(engine),
        settings_(std::move(settings)),
        coordinators_(shards, engine, settings_),
        doors_(std::move(doors)),
        limits_(settings_, DescriptorPlan::for_shards(shards.size()).connections),
        stop_requested_(home_.scheduler),
        accepting_(home_.scheduler),
        serving_(home_.scheduler) {
    for (ShardContext* shard : shards) {
      servers_.emplace_back(Session{*shard, engine.port(shard->id), coordinators_, settings_,
                                    engine.links(), engine.users()});
    }
    coordinators_.start();
    for (const std::unique_ptr<Door>& door : doors_) {
      accepting_.spawn(accept_connections(*door));
    }
  }

  [[nodiscard]] const Doors& doors() const override { return doors_; }
  [[nodiscard]] Coordinators& coordinators() override { return coordinators_; }

  Task<> stop() override {
    co_await engine_.hand_over();
    if (engine_.port(home_.id).catalog().clustered) {
      co_await home_.scheduler.sleep_for(kFarewell);
    }
    stopping_ = true;
    stop_requested_.notify();
    for (const std::unique_ptr<Door>& door : doors_) {
      door->listener->shutdown();
    }
    co_await accepting_.drain();
    co_await coordinators_.stop();

    for (uint32_t shard = 0; shard < servers_.size(); ++shard) {
      serving_.spawn(home_.mailbox.run_on(ShardId{shard}, servers_[shard].stop()));
    }
    co_await serving_.drain();
  }

 private:
  Task<> accept_connections(Door& door) {
    while (!stopping_) {
      const Result<Accepted> accepted = co_await door.listener->accept();
      if (accepted) {
        serving_.spawn(deal(*accepted, door));
      } else if (!stopping_) {
        home_.logger.warn("Accepting connections pauses for {} s: {}", kAcceptRetryPause.count(),
                          accepted.error().message);
        const Instant retry = home_.clock.now() + kAcceptRetryPause;
        co_await stop_requested_.wait_until(retry);
      }
    }
    door.listener.reset();
  }

  /// Finishes when the connection is closed.
  Task<> deal(Accepted accepted, Door& door) {
    std::unique_ptr<Socket> socket = home_.network.adopt(accepted);
    const std::string host = socket->peer().host;
    if (const Result<void> entered = limits_.enter(host); !entered) {
      door.counters.front().refusals.add(1);
      home_.logger.warn("Refused a connection from {}: {}", host, entered.error().message);
      co_return;
    }
    const ShardId shard{static_cast<uint32_t>(dealt_++ % servers_.size())};
    Task<> serving = servers_[shard.value].serve(socket->release(), door);
    socket.reset();
    co_await home_.mailbox.run_on(shard, std::move(serving));
    limits_.leave(host);
  }

  ShardContext& home_;
  Engine& engine_;
  const Settings settings_;
  Coordinators coordinators_;
  const Doors doors_;
  ConnectionLimits limits_;
  std::deque<ShardServer> servers_;  ///< By shard.
  size_t dealt_ = 0;
  bool stopping_ = false;
  Signal stop_requested_;
  Gate accepting_;
  Gate serving_;
};

/// Logins are worth little while there is a way around them.
void warn_of_side_doors(const Doors& doors, const Settings& settings, const Logger& logger) {
  if (!settings.clustered() || std::ranges::none_of(doors, &Door::authenticates)) {
    return;
  }
  if (settings.text(Setting::kClusterSecret).empty()) {
    logger.warn(
        "clients must log in, but anybody who can reach peer.listener may read every topic; set "
        "cluster.secret");
  }
  if (settings.text(Setting::kZookeeperCredentials).empty() ||
      !settings.flag(Setting::kZookeeperSetAcl)) {
    logger.warn(
        "clients must log in, but anybody who can reach ZooKeeper may add users; set "
        "zookeeper.credentials, and leave zookeeper.set.acl on");
  }
}

}  // namespace

Task<Result<std::unique_ptr<Broker>>> Broker::start(Shards shards, Engine& engine,
                                                    Settings settings) {
  const auto plans = plan_listeners(settings);
  MR_CO_TRY(plans);
  Doors doors;
  FrontAddresses addresses;
  for (const ListenerPlan& plan : *plans) {
    auto door = co_await Door::open(shards, engine, plan);
    MR_CO_TRY(door);
    addresses.push_back({plan.name, (*door)->advertised});
    doors.push_back(std::move(*door));
  }
  warn_of_side_doors(doors, settings, shards.front()->logger);
  MR_CO_TRY(co_await engine.announce(addresses));
  co_return std::make_unique<ListeningBroker>(shards, engine, std::move(settings),
                                              std::move(doors));
}

}  // namespace millrace
