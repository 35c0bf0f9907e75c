#include "storage/recovery/journal_replay.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "core/io/file_lock.h"
#include "core/runtime/fan_out.h"
#include "storage/recovery/kept_bytes.h"
#include "storage/segment/segment_name.h"

namespace millrace {
namespace {

constexpr size_t kSegmentsAtOnce = 16;

/// Joins each segment's small entries into long runs, and writes those.
class Patcher {
 public:
  Patcher(ShardContext& shard, const ReplayTargets& targets, const RecoveryPoints& points)
      : shard_(shard), targets_(targets), points_(points) {}

  [[nodiscard]] bool full() const { return held_bytes_ >= shard_.buffers.budget() / 4; }

  void add(const JournalEntry& entry, Bytes bytes) {
    const FilePlace end{entry.segment, uint64_t{entry.position} + entry.size};
    if (!targets_.contains(entry.replica) ||
        !point_of(entry.replica).lacks(end, entry.incarnation)) {
      return;
    }
    FilePlace& mark = marks[entry.replica];
    if (bytes.empty()) {
      mark = std::max(mark, end);
      return;
    }
    std::vector<Run>& runs = runs_[{entry.replica, entry.segment}];
    if (runs.empty() || runs.back().position + runs.back().bytes.size() != entry.position) {
      runs.push_back({.position = entry.position});
    }
    runs.back().bytes += as_text(bytes);
    held_bytes_ += bytes.size();
  }

  Task<Result<void>> write_all() {
    FanOut writes(shard_.scheduler);
    for (const auto& segment : runs_) {
      writes.spawn(write(segment.first, segment.second));
      co_await writes.below(kSegmentsAtOnce);
    }
    const auto outcome = co_await writes.finish();
    runs_.clear();
    held_bytes_ = 0;
    co_return outcome;
  }

  JournalMarks marks;

 private:
  using Place = std::pair<ReplicaId, Offset>;

  struct Run {
    uint64_t position = 0;
    std::string bytes;
  };

  [[nodiscard]] const RecoveryPoint& point_of(const ReplicaId& id) const {
    const auto found = points_.find(id);
    return found == points_.end() ? no_point_ : found->second;
  }

  /// Null if the segment is missing, another topic's, or so short that writing would hide a loss.
  Task<Result<std::unique_ptr<File>>> open_segment(const Place& place) {
    const std::string& directory = targets_.at(place.first);
    const auto found = co_await survey_partition(shard_.disk, directory);
    MR_CO_TRY(found);
    if (found->topic != place.first.topic ||
        !std::ranges::binary_search(found->segments, place.second)) {
      co_return std::unique_ptr<File>();
    }
    const std::string path = segment_path(directory, place.second, kLogSuffix);
    const OpenOptions options{.mode = OpenMode::kWrite};
    auto file = co_await shard_.disk.open(path, options);
    MR_CO_TRY(file);
    const auto size = co_await (*file)->size();
    MR_CO_TRY(size);
    const SyncedEnd& synced = point_of(place.first).synced;
    if (FilePlace{place.second, *size} < FilePlace{synced.segment, synced.summary.size}) {
      file->reset();
    }
    co_return std::move(*file);
  }

  Task<Result<void>> write(const Place& place, const std::vector<Run>& runs) {
    const auto file = co_await open_segment(place);
    MR_CO_TRY(file);
    if (!*file) {
      co_return co_await keep_aside(place, runs);
    }
    MR_CO_TRY(co_await (*file)->drop_cache());
    for (const Run& run : runs) {
      const std::array parts{as_bytes(run.bytes)};
      MR_CO_TRY(co_await (*file)->write_at(run.position, parts, Sync::kNo));
    }
    MR_CO_TRY(co_await (*file)->sync());
    co_return co_await (*file)->drop_cache();  // The last block is going to be written directly.
  }

  Task<Result<void>> keep_aside(const Place& place, const std::vector<Run>& runs) {
    const std::string& directory = targets_.at(place.first);
    for (const Run& run : runs) {
      const FilePlace start{place.second, run.position};
      MR_CO_TRY(co_await keep_redo_bytes(shard_.disk, directory, start, run.bytes));
      FilePlace& mark = marks[place.first];
      mark = std::max(mark, {place.second, run.position + run.bytes.size()});
    }
    co_return Result<void>{};
  }

  ShardContext& shard_;
  const ReplayTargets& targets_;
  const RecoveryPoints& points_;
  const RecoveryPoint no_point_{};
  std::map<Place, std::vector<Run>> runs_;
  size_t held_bytes_ = 0;
};

Task<Result<void>> keep_torn_group(ShardContext& shard, const std::string& path,
                                   JournalReader& reader) {
  const auto torn = co_await reader.torn_group();
  MR_CO_TRY(torn);
  if (!torn->empty()) {
    const std::string kept = fmt::format("{}.{}.{}{}", path, reader.position(),
                                         shard.clock.wall_time().value, kCutSuffix);
    const std::string bytes(as_text(*torn));
    MR_CO_TRY(co_await replace_file(shard.disk, kept, bytes));
    shard.logger.warn("{}: left out what looks like an unfinished write; its bytes are in {}", path,
                      kept);
  }
  co_return Result<void>{};
}

}  // namespace

Task<Result<JournalMarks>> replay_journal(ShardContext& shard, std::string path, bool direct,
                                          JournalState state, const ReplayTargets& targets,
                                          const RecoveryPoints& points, JournalDamage damage) {
  const bool strict = damage == JournalDamage::kFail;
  const OpenOptions options{.mode = strict ? OpenMode::kWrite : OpenMode::kCreate,
                            .direct = direct};
  const auto file = co_await shard.disk.open(path, options);
  MR_CO_TRY(file);
  // The lock is free only once every write of the shard that held it has landed.
  MR_CO_TRY(co_await lock_file(shard.scheduler, **file));
  const auto size = co_await (*file)->size();
  MR_CO_TRY(size);
  if (strict && *size < state.capacity) {
    co_return make_error(ErrorCode::kCorrupt, "{} has {} bytes, but {} were synced", path, *size,
                         state.capacity);
  }
  MR_CO_TRY(co_await (*file)->drop_cache());

  JournalReader reader(**file, shard.buffers, state, damage);
  Patcher patcher(shard, targets, points);
  while (true) {
    const auto group = co_await reader.next();
    MR_CO_TRY(group);
    if (group->empty()) {
      MR_CO_TRY(co_await patcher.write_all());
      MR_CO_TRY(co_await keep_torn_group(shard, path, reader));
      co_return std::move(patcher.marks);
    }
    for_each_entry(*group,
                   [&](const JournalEntry& entry, Bytes bytes) { patcher.add(entry, bytes); });
    if (patcher.full()) {
      MR_CO_TRY(co_await patcher.write_all());
    }
  }
}

}  // namespace millrace
