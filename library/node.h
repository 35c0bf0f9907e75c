#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/io/runtime.h"
#include "core/settings/loader.h"
#include "engine/api/engine.h"
#include "library/desk.h"
#include "library/positions.h"
#include "library/topic_admin.h"

namespace millrace::library {

/// An engine with its threads, and the front through which callers reach it. Every handle and loan
/// shares it, so nothing that they point to goes away before they do.
class Node {
 public:
  static Result<std::shared_ptr<Node>> open(const LoadedSettings& loaded, Logger::Sink log);

  /// Use open().
  explicit Node(Logger::Sink log) : logger_(std::move(log)) {}

  /// close() must have finished.
  ~Node();

  /// Not for a shard.
  Result<void> close();

  // For any thread.

  [[nodiscard]] bool is_closed() const { return closed_; }
  [[nodiscard]] Shards shards() const { return runtime_->shards(); }
  [[nodiscard]] const LinkBoard& links() const { return engine_->links(); }
  [[nodiscard]] Desk& desk(ShardId shard) const { return *desks_[shard.value]; }
  [[nodiscard]] Bulletin& bulletin() { return services_->bulletin; }

  // For shard 0.

  [[nodiscard]] TopicAdmin& topics() { return services_->topics; }
  [[nodiscard]] Positions& positions() { return services_->positions; }

 private:
  struct Services {
    Services(Shards shards, Engine& engine, Home home);

    Coordinators coordinators;
    Bulletin bulletin;
    TopicAdmin topics;
    Positions positions;
  };

  Task<Result<void>> start(Settings settings);
  Task<Result<void>> stop();
  Task<> dismantle();
  Task<Result<void>> open_desk(ShardId shard);
  Task<Result<void>> stop_desk(ShardId shard);
  Task<Result<void>> remove_desk(ShardId shard);

  Logger logger_;
  std::unique_ptr<Runtime> runtime_;
  std::unique_ptr<Engine> engine_;
  std::vector<std::unique_ptr<Desk>> desks_;
  std::optional<Services> services_;

  std::once_flag closing_;
  Result<void> close_outcome_;
  std::atomic<bool> closed_{false};
};

}  // namespace millrace::library
