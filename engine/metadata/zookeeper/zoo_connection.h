#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/io/shard_context.h"
#include "core/runtime/gate.h"
#include "core/runtime/signal.h"
#include "core/settings/addresses.h"
#include "engine/metadata/zookeeper/zoo_client.h"

namespace millrace {

/// A shard's end of one ZooKeeper session. It deals in ZooKeeper's own paths and statuses.
class ZooConnection {
 public:
  /// More wait their turn. This also bounds what piles up in the client while it has no server.
  static constexpr size_t kRequestsInFlightMax = 1000;

  struct Exchange : ZooRequest {
    Exchange(ZooRequest request, Scheduler& scheduler, Instant start)
        : ZooRequest(std::move(request)), began(start), settled(scheduler) {}

    Instant began;  ///< Of the caller's whole operation.
    Signal settled;
    std::optional<int> status;
    bool is_answered = false;  ///< The status is the server's, and the reply may be read.
  };
  using Call = std::shared_ptr<Exchange>;

  /// A watch's path, and what it was set for.
  using Watch = std::pair<std::string, ZooWatch>;

  struct News {
    std::set<Watch> fired;
    bool reconnected = false;  ///< The watches from before are no longer set.
  };

  ZooConnection(ShardContext& shard, const std::vector<HostPort>& servers, Duration timeout,
                ZooAccess access);

  /// Whatever it yields, close() must follow.
  Task<Result<void>> open(Instant deadline);
  Task<> close();

  [[nodiscard]] Instant now() const { return shard_.clock.now(); }
  [[nodiscard]] int64_t session() const { return session_; }
  [[nodiscard]] bool is_over() const { return is_over_; }

  /// Once open, the one that the server has granted.
  [[nodiscard]] Duration timeout() const { return timeout_; }

  /// Finishes once the request has its place in the session's order, or has failed.
  Task<Call> send(ZooRequest request, Instant began);

  /// Yields the status. It gives up when the server has been silent for the session's timeout,
  /// counted from `began` at the earliest. The request may still take effect after that.
  Task<int> reply(Call call);

  /// None once the session is over.
  Task<std::optional<News>> news();

  /// Reports a watch as fired.
  void fire(Watch watch);

  /// For a status that the caller has no use for.
  [[nodiscard]] Error error(int status, const std::string& path) const;

 private:
  Task<> receive_events();
  void handle(ZooEvent& event);
  void on_connected(const ZooEvent& event);
  void on_disconnected();
  void on_reply(const ZooEvent& event);
  void end();

  [[nodiscard]] Instant deadline_of(const Exchange& call) const;

  ShardContext& shard_;
  std::string servers_;  ///< As the client takes them: IPv6 without brackets.
  std::string name_;     ///< For messages.
  Duration timeout_;
  ZooAccess access_;

  std::shared_ptr<ZooClient> client_;
  std::unique_ptr<Socket> doorbell_;
  Gate receiving_;
  Signal state_changed_;
  zhandle_t* handle_ = nullptr;  ///< Set by the first connection.
  int64_t session_ = 0;
  bool is_unresolved_ = false;
  bool is_over_ = false;

  std::unordered_map<const ZooRequest*, Call> in_flight_;
  Signal room_;
  Instant last_heard_;

  std::set<Watch> watches_;  ///< Those that the client may hold.
  News news_;
};

}  // namespace millrace
