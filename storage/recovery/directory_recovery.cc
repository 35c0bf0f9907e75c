#include "storage/recovery/directory_recovery.h"

#include <set>

#include "core/io/small_files.h"

namespace millrace {

Task<Result<DirectoryRecovery>> DirectoryRecovery::load(ShardContext& shard, StoreOptions options) {
  Disk& disk = shard.disk;
  std::map<CheckpointName, Checkpoint> checkpoints;
  const std::string& directory = options.directory;
  const auto entries = co_await disk.list(directory);
  MR_CO_TRY(entries);
  std::set<std::string> journals;
  for (const DirectoryEntry& entry : *entries) {
    const std::string path = join_path(directory, entry.name);
    if (entry.name.ends_with(".checkpoint.tmp")) {
      MR_CO_TRY(co_await disk.remove_file(path));
    }
    if (entry.name.ends_with(".journal")) {
      journals.insert(path);
    }
    const std::optional<CheckpointName> name = CheckpointName::parse(entry.name);
    if (!name) {
      continue;
    }
    const auto file = co_await read_file(disk, path, INT32_MAX);  // As much as can be written.
    MR_CO_TRY(file);
    auto checkpoint = decode_checkpoint(*file);
    if (!checkpoint) {
      co_return make_error(checkpoint.error().code,
                           "cannot use {}: {}; restore it, or run `millrace inspect --repair {}`",
                           path, checkpoint.error().message, directory);
    }
    if (checkpoint->one_copy_damaged) {
      shard.logger.warn("{} is damaged, and its intact copy is used", path);
    }
    checkpoints.emplace(*name, std::move(*checkpoint));
  }
  for (const auto& [name, checkpoint] : checkpoints) {
    journals.erase(journal_path(directory, name.number));
  }
  const bool lacks_checkpoints = checkpoints.empty() || !journals.empty();
  DirectoryRecovery recovery(std::move(options), std::move(checkpoints));
  recovery.lacks_checkpoints_ = lacks_checkpoints;
  co_return recovery;
}

DirectoryRecovery::DirectoryRecovery(StoreOptions options,
                                     std::map<CheckpointName, Checkpoint> checkpoints)
    : options_(std::move(options)),
      checkpoints_(std::move(checkpoints)),
      marks_(options_.shard_count) {
  for (auto& [name, checkpoint] : checkpoints_) {
    for (auto& [id, point] : checkpoint.points) {
      // Or the files may have changed since.
      point.synced.complete = point.synced.complete && checkpoint.clean;
    }
    checkpoint.points.merge(points_);  // Keeps the newer of two points.
    points_ = std::exchange(checkpoint.points, {});
  }
}

uint64_t DirectoryRecovery::generation() const {
  return checkpoints_.empty() ? 1 : checkpoints_.rbegin()->first.generation + 1;
}

// A partition is in only one journal that has anything to replay, since no start appends before it
// has retired its predecessors. So the journals need no order among them.
Task<Result<void>> DirectoryRecovery::replay(ShardContext& shard, const ReplayTargets& targets,
                                             JournalDamage damage) {
  for (const auto& entry : checkpoints_) {
    const CheckpointName& name = entry.first;
    const Checkpoint& checkpoint = entry.second;
    if (checkpoint.clean || name.number % options_.shard_count != shard.id.value) {
      continue;
    }
    const std::string path = journal_path(options_.directory, name.number);
    auto replayed = co_await replay_journal(shard, path, options_.direct, checkpoint.journal,
                                            targets, points_, damage);
    if (replayed.failed_with(ErrorCode::kCorrupt)) {
      co_return make_error(
          ErrorCode::kCorrupt,
          "cannot replay {}: {}; restore it, or run `millrace inspect --repair {}`", path,
          replayed.error().message, options_.directory);
    }
    if (!replayed) {
      co_return make_error(replayed.error().code, "cannot replay {}: {}; mend that and start again",
                           path, replayed.error().message);
    }
    marks_[shard.id.value].merge(*replayed);
  }
  co_return Result<void>{};
}

std::optional<RecoveryPoint> DirectoryRecovery::point_of(const ReplicaId& id) const {
  std::optional<RecoveryPoint> point;
  if (const auto found = points_.find(id); found != points_.end()) {
    point = found->second;
  }
  for (const JournalMarks& marks : marks_) {
    if (const auto found = marks.find(id); found != marks.end()) {
      // A log that is in a journal but not in its checkpoint was made since.
      point = std::move(point).value_or(RecoveryPoint{.synced = {.segment = Offset{0}}});
      point->mark = std::max(point->mark, found->second);
    }
  }
  return point;
}

uint64_t DirectoryRecovery::journal_prewritten(ShardId shard) const {
  uint64_t prewritten = 0;
  for (const auto& [name, checkpoint] : checkpoints_) {
    if (name.number == shard.value) {
      prewritten = checkpoint.journal.prewritten;
    }
  }
  return prewritten;
}

Task<Result<void>> DirectoryRecovery::retire(Disk& disk) const {
  for (const auto& entry : checkpoints_) {
    const std::string path = entry.first.path(options_.directory);
    MR_CO_TRY(co_await disk.remove_file(path));
  }
  MR_CO_TRY(co_await disk.sync_directory(options_.directory));
  for (const auto& entry : checkpoints_) {
    if (entry.first.number >= options_.shard_count) {
      const std::string path = journal_path(options_.directory, entry.first.number);
      MR_CO_TRY(co_await remove_if_present(disk, path));
    }
  }
  co_return Result<void>{};
}

}  // namespace millrace
