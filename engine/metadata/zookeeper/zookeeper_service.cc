#include "engine/metadata/zookeeper/zookeeper_service.h"

#include <utility>

#include "engine/metadata/zookeeper/zoo_connection.h"
#include "engine/metadata/zookeeper/zoo_session.h"
#include "engine/metadata/zookeeper/zoo_tree.h"

namespace millrace {
namespace {

class ZooKeeperService final : public ClusterService {
 public:
  ZooKeeperService(Ensemble ensemble, Duration session_timeout, ZooAccess access)
      : ensemble_(std::move(ensemble)), timeout_(session_timeout), access_(std::move(access)) {}

  Task<Result<std::unique_ptr<ClusterSession>>> connect(ShardContext& shard,
                                                        Instant deadline) override {
    auto connection = std::make_unique<ZooConnection>(shard, ensemble_.servers, timeout_, access_);
    const Result<void> opened = co_await open(*connection, deadline);
    if (!opened) {
      co_await connection->close();
      co_return opened.error();
    }
    warn_of_other_timeout(shard.logger, connection->timeout());
    co_return std::unique_ptr<ClusterSession>(
        std::make_unique<ZooSession>(shard.scheduler, std::move(connection), ensemble_.root));
  }

 private:
  Task<Result<void>> open(ZooConnection& connection, Instant deadline) {
    MR_CO_TRY(co_await connection.open(deadline));
    if (access_.is_exclusive && !has_closed_tree_) {
      MR_CO_TRY(co_await close_tree(connection, ensemble_.root));
      has_closed_tree_ = true;
    }
    co_return Result<void>{};
  }

  void warn_of_other_timeout(const Logger& logger, Duration granted) {
    constexpr std::chrono::milliseconds kUnit(1);
    if (granted / kUnit != timeout_ / kUnit && !std::exchange(has_warned_, true)) {
      logger.warn(
          "ZooKeeper has granted a session timeout of {} ms instead of {} ms; it allows 2 to 20 "
          "times its tickTime, so change that, or its minSessionTimeout or maxSessionTimeout",
          granted / kUnit, timeout_ / kUnit);
    }
  }

  Ensemble ensemble_;
  Duration timeout_;
  ZooAccess access_;
  bool has_closed_tree_ = false;
  bool has_warned_ = false;
};

}  // namespace

std::unique_ptr<ClusterService> zookeeper_service(Ensemble ensemble, Duration session_timeout,
                                                  ZooAccess access) {
  return std::make_unique<ZooKeeperService>(std::move(ensemble), session_timeout,
                                            std::move(access));
}

}  // namespace millrace
