#include "net/link/link_transport.h"

#include <deque>
#include <list>
#include <utility>

#include "core/settings/listeners.h"
#include "net/link/link.h"
#include "net/link/stations.h"

namespace millrace {
namespace {

/// The link outlives this for as long as it takes to end.
class LinkChannel final : public Channel {
 public:
  explicit LinkChannel(std::shared_ptr<Link> link) : link_(std::move(link)) {}
  ~LinkChannel() override { LinkChannel::shutdown(); }

  Task<Result<Buffer>> receive() override { return link_->receive(); }
  Task<Result<void>> send(Bytes head, std::span<const Extent> body) override {
    return link_->send(head, body);
  }
  void shutdown() override { link_->fail({ErrorCode::kClosed, "the channel was shut down"}); }
  [[nodiscard]] NodeId peer() const override { return link_->peer(); }

 private:
  std::shared_ptr<Link> link_;
};

/// One shard's links. It is used only there.
class ShardLinks {
 public:
  explicit ShardLinks(LinkHome home) : home_(std::move(home)), running_(home_.shard.scheduler) {}

  Task<> start() {
    if (home_.station != nullptr) {
      home_.station->start();
    }
    co_return;
  }

  std::unique_ptr<Channel> open(std::unique_ptr<Channel> tcp, bool dialed) {
    const auto link = links_.emplace_front(std::make_shared<Link>(home_, std::move(tcp), dialed));
    running_.spawn(run(links_.begin()));
    return std::make_unique<LinkChannel>(link);
  }

  Task<> close() {
    for (const std::shared_ptr<Link>& link : links_) {
      link->fail({ErrorCode::kClosed, "this node is stopping"});
    }
    co_await running_.drain();
    if (Station* const station = std::exchange(home_.station, nullptr)) {
      co_await station->stop();
    }
  }

 private:
  Task<> run(std::list<std::shared_ptr<Link>>::iterator link) {
    co_await (*link)->run();
    links_.erase(link);
  }

  LinkHome home_;
  std::list<std::shared_ptr<Link>> links_;
  Gate running_;
};

class LinkTransport final : public Transport {
 public:
  LinkTransport(Shards shards, std::unique_ptr<Transport> tcp, Stations stations)
      : shards_(shards), tcp_(std::move(tcp)), stations_(std::move(stations)) {}

  Task<> equip(const Settings& settings, LinkBoard& board, const std::string& excuse) {
    for (ShardContext* const shard : shards_) {
      links_.emplace_back(
          LinkHome{.shard = *shard,
                   .board = board,
                   .secret = std::string(settings.text(Setting::kClusterSecret)),
                   .frames_only = settings.text(Setting::kReplicationTransport) == "dpdk",
                   .station = stations_.empty() ? nullptr : stations_[shard->id.value].get(),
                   .excuse = excuse});
    }
    return on_each_shard(&ShardLinks::start);
  }

  [[nodiscard]] Endpoint local() const override { return tcp_->local(); }

  void start(Acceptor acceptor) override {
    tcp_->start([this, acceptor](ShardId shard, std::unique_ptr<Channel> tcp) {
      acceptor(shard, links_[shard.value].open(std::move(tcp), false));
    });
  }

  Task<Result<std::unique_ptr<Channel>>> connect(ShardId from, PeerAddress address,
                                                 Instant deadline) override {
    auto tcp = co_await tcp_->connect(from, std::move(address), deadline);
    MR_CO_TRY(tcp);
    co_return links_[from.value].open(std::move(*tcp), true);
  }

  Task<> stop() override { return tcp_->stop(); }
  Task<> close() override { return on_each_shard(&ShardLinks::close); }

 private:
  Task<> on_each_shard(Task<> (ShardLinks::*step)()) {
    for (ShardContext* const shard : shards_) {
      Task<> there = (links_[shard->id.value].*step)();
      co_await shards_.front()->mailbox.run_on(shard->id, std::move(there));
    }
  }

  Shards shards_;
  std::unique_ptr<Transport> tcp_;
  Stations stations_;
  std::deque<ShardLinks> links_;  ///< By shard.
};

}  // namespace

Task<Result<std::unique_ptr<Transport>>> link_up(Shards shards, std::unique_ptr<Transport> tcp,
                                                 const Settings& settings, LinkBoard& board,
                                                 PortDriver* driver) {
  const std::string_view choice = settings.text(Setting::kReplicationTransport);
  const Result<ListenerPlan> plan = plan_peer_listener(settings);
  Result<Stations> stations =
      choice == "tcp" ? Error{ErrorCode::kUnsupported, "its replication.transport is tcp"}
      : plan && uses_tls(plan->protocol)
          ? Error{ErrorCode::kUnsupported,
                  "its peers speak TLS, and DPDK's frames are not encrypted"}
          : open_stations(shards, settings, driver);
  const std::string excuse = stations ? "" : stations.error().message;
  if (!stations && choice == "dpdk") {
    co_await tcp->stop();
    co_return make_error(stations.error().code, "cannot use DPDK: {}", excuse);
  }
  if (!stations && choice == "auto") {
    shards.front()->logger.warn("replicating by TCP, not DPDK: {}", excuse);
  }
  auto transport = std::make_unique<LinkTransport>(shards, std::move(tcp),
                                                   stations ? std::move(*stations) : Stations());
  co_await transport->equip(settings, board, excuse);
  co_return std::move(transport);
}

}  // namespace millrace
