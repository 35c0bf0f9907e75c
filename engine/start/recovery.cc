#include "engine/start/recovery.h"

#include <algorithm>

#include "core/io/broadcast.h"
#include "storage/recovery/partition_directory.h"

namespace millrace {
namespace {

class NodeRecovery {
 public:
  NodeRecovery(Shards contexts, EngineShards shards, Directories& directories,
               const Settings& settings, std::span<const PlacedTopic> topics)
      : contexts_(contexts),
        shards_(shards),
        directories_(directories),
        settings_(settings),
        topics_(topics),
        plans_(plan_logs(directories, topics)),
        recoveries_(directories.all().size()) {}

  // Each step waits for all directories, since what one knows of a folder follows it to another.
  Task<Result<PartitionKeys>> run(const DoubtRecorder& record_doubts) {
    MR_CO_TRY(co_await in_each_directory(&NodeRecovery::label));
    MR_CO_TRY(co_await in_each_directory(&NodeRecovery::replay));
    const PartitionKeys held_back = hold_back_unreplayed();
    give_points();
    if (record_doubts) {
      const Task<Result<void>> recording = record_doubts(unvouched_topics());
      MR_CO_TRY(co_await recording);
    }
    MR_CO_TRY(co_await in_each_directory(&NodeRecovery::open_logs));
    MR_CO_TRY(co_await in_each_directory(&NodeRecovery::retire));
    co_return held_back;
  }

 private:
  using Step = Task<Result<void>> (NodeRecovery::*)(uint32_t directory);

  Task<Result<void>> in_each_directory(Step step) {
    Gate steps(home().scheduler);
    for (const uint32_t directory : directories_.online()) {
      steps.spawn(take(directory, (this->*step)(directory)));
    }
    co_await steps.drain();
    co_return directories_.check_any_online();
  }

  Task<> take(uint32_t directory, Task<Result<void>> step) {
    const auto outcome = co_await step;
    if (!outcome) {
      directories_.fail(directory, outcome.error());
    }
  }

  Task<Result<void>> label(uint32_t directory) {
    return label_folders(home(), directories_, directory, topics_);
  }

  Task<Result<void>> replay(uint32_t directory) {
    const StoreOptions options = options_for(directory);
    auto loaded = co_await DirectoryRecovery::load(home(), options);
    MR_CO_TRY(loaded);
    DirectoryRecovery& recovery = recoveries_[directory].emplace(std::move(*loaded));
    const ReplayTargets targets = targets_of(directories_[directory]);
    const auto replay = [&](ShardId id) { return recovery.replay(*contexts_[id.value], targets); };
    co_return co_await on_every_shard(contexts_, replay);
  }

  Task<Result<void>> open_logs(uint32_t directory) {
    const DirectoryRecovery& recovery = *recoveries_[directory];
    const StoreOptions options = options_for(directory);
    const RecoveryPoints of_absent = points_of_absent(directory);
    const auto recover = [&](ShardId id) {
      return shards_[id.value]->recover(directory, options, plans_, recovery,
                                        id == ShardId{0} ? of_absent : RecoveryPoints{});
    };
    co_return co_await on_every_shard(contexts_, recover);
  }

  Task<Result<void>> retire(uint32_t directory) {
    return recoveries_[directory]->retire(home().disk);
  }

  /// Drops the plans of folders that were moved off a directory whose journals may yet be replayed.
  PartitionKeys hold_back_unreplayed() {
    PartitionKeys held_back;
    for (const LogPlan& plan : plans_) {
      const Uuid former = plan.recorded_directory;
      if (directories_[plan.partition.directory].failure ||
          directories_.find_online(former) != kNoDirectory) {
        continue;
      }
      if (directories_.is_listed_but_offline(former)) {
        held_back.insert(plan.partition.key);
        home().logger.error(
            "{} is offline: it was moved from {}, whose journals may hold its latest records; "
            "bring that back, or take it out of log.dirs to do without them",
            plan.spec.directory, directories_.last_path(former));
      } else {
        home().logger.error(
            "{} was moved from {}, which is not in log.dirs; unless the node had stopped cleanly, "
            "acknowledged records that were only in the journals there are lost",
            plan.spec.directory, directories_.last_path(former));
      }
    }
    std::erase_if(plans_,
                  [&](const LogPlan& plan) { return held_back.contains(plan.partition.key); });
    return held_back;
  }

  /// A moved folder is held to the point that it left behind, since the move may not have finished.
  void give_points() {
    for (LogPlan& plan : plans_) {
      const uint32_t recorded = directories_.find_online(plan.recorded_directory);
      if (recorded != kNoDirectory) {
        plan.point = recoveries_[recorded]->point_of(plan.spec.id);
      }
      if (plan.point && recorded != plan.partition.directory) {
        plan.point->synced.complete = false;
      }
    }
  }

  /// A log may also be without a point because it is newer than the checkpoint.
  [[nodiscard]] std::set<Uuid> unvouched_topics() const {
    std::set<Uuid> topics;
    for (const LogPlan& plan : plans_) {
      const uint32_t recorded = directories_.find_online(plan.recorded_directory);
      if (!plan.point && !directories_[plan.partition.directory].failure &&
          (recorded == kNoDirectory || recoveries_[recorded]->lacks_checkpoints())) {
        topics.insert(plan.spec.id.topic);
      }
    }
    return topics;
  }

  /// Of the partitions that are recorded in the directory, and whose folders are missing or moved.
  /// A move is recorded only after the old checkpoints have gone.
  [[nodiscard]] RecoveryPoints points_of_absent(uint32_t directory) const {
    RecoveryPoints points;
    for (const auto& [record, topic] : topics_) {
      for (PartitionIndex index{0}; record.has(index); ++index.value) {
        if (record.partitions[index.value].directory != directories_[directory].id ||
            topic->partitions[index.value].directory == directory) {
          continue;
        }
        const ReplicaId id{.topic = record.id, .partition = index};
        if (std::optional<RecoveryPoint> point = recoveries_[directory]->point_of(id)) {
          point->synced.complete = false;
          points.emplace(id, std::move(*point));
        }
      }
    }
    return points;
  }

  /// The partitions that are recorded in the directory, wherever they are now. Its journals may
  /// also name some that have left it long since. One whose folder is missing fails the replay if
  /// a journal has records for it, which keeps that journal.
  [[nodiscard]] ReplayTargets targets_of(const DataDirectory& directory) const {
    ReplayTargets targets;
    for (const auto& [record, topic] : topics_) {
      for (PartitionIndex index{0}; record.has(index); ++index.value) {
        if (record.partitions[index.value].directory == directory.id) {
          const uint32_t found = topic->partitions[index.value].directory;
          const DataDirectory& holder = found == kNoDirectory ? directory : directories_[found];
          targets[{.topic = record.id, .partition = index}] =
              partition_path(holder.path(), record.name, index);
        }
      }
    }
    return targets;
  }

  [[nodiscard]] StoreOptions options_for(uint32_t directory) const {
    return StoreOptions::from(settings_, directories_[directory].path(), contexts_.size(),
                              directories_.all().size());
  }

  [[nodiscard]] ShardContext& home() const { return *contexts_.front(); }

  Shards contexts_;
  EngineShards shards_;
  Directories& directories_;
  const Settings& settings_;
  std::span<const PlacedTopic> topics_;
  std::vector<LogPlan> plans_;
  std::vector<std::optional<DirectoryRecovery>> recoveries_;  ///< By directory.
};

}  // namespace

Task<Result<PartitionKeys>> recover_directories(Shards contexts, EngineShards shards,
                                                Directories& directories, const Settings& settings,
                                                std::span<const PlacedTopic> topics,
                                                const DoubtRecorder& record_doubts) {
  NodeRecovery recovery(contexts, shards, directories, settings, topics);
  co_return co_await recovery.run(record_doubts);
}

}  // namespace millrace
