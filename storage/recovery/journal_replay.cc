#include "storage/recovery/journal_replay.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "core/runtime/fan_out.h"
#include "storage/journal/journal_reader.h"
#include "storage/recovery/partition_directory.h"
#include "storage/segment/segment_name.h"

namespace millrace {
namespace {

constexpr size_t kSegmentsAtOnce = 16;

Task<Result<void>> check_size(File& file, const std::string& path, uint64_t synced_size) {
  const auto size = co_await file.size();
  MR_CO_TRY(size);
  if (*size < synced_size) {
    co_return make_error(ErrorCode::kCorrupt, "{} has {} bytes, but {} were synced", path, *size,
                         synced_size);
  }
  co_return Result<void>{};
}

/// Joins each segment's small entries into long runs, and writes those.
class Patcher {
 public:
  Patcher(ShardContext& shard, const ReplayTargets& targets, const RecoveryPoints& points)
      : shard_(shard), targets_(targets), points_(points) {}

  [[nodiscard]] bool full() const { return held_bytes_ >= shard_.buffers.budget() / 4; }

  void add(const JournalEntry& entry, Bytes bytes) {
    if (!targets_.contains(entry.replica)) {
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

 private:
  using Place = std::pair<ReplicaId, Offset>;

  struct Run {
    uint64_t position = 0;
    std::string bytes;
  };

  Task<Result<void>> write(const Place& place, const std::vector<Run>& runs) {
    const std::string& directory = targets_.at(place.first);
    const auto known = points_.find(place.first);
    const uint64_t synced_size = known != points_.end() && known->second.segment == place.second
                                     ? known->second.summary.size
                                     : 0;
    const auto found = co_await survey_partition(shard_.disk, directory);
    MR_CO_TRY(found);
    const std::string path = segment_path(directory, place.second, kLogSuffix);
    if (found->topic != place.first.topic ||
        !std::ranges::binary_search(found->segments, place.second)) {
      co_return make_error(ErrorCode::kCorrupt,
                           "it holds records for {}, which is missing or another topic's", path);
    }

    const OpenOptions options{.mode = OpenMode::kWrite};
    const auto file = co_await shard_.disk.open(path, options);
    MR_CO_TRY(file);
    MR_CO_TRY(co_await check_size(**file, path, synced_size));
    MR_CO_TRY(co_await (*file)->drop_cache());
    for (const Run& run : runs) {
      const std::array parts{as_bytes(run.bytes)};
      MR_CO_TRY(co_await (*file)->write_at(run.position, parts, Sync::kNo));
    }
    MR_CO_TRY(co_await (*file)->sync());
    co_return co_await (*file)->drop_cache();  // The last block is going to be written directly.
  }

  ShardContext& shard_;
  const ReplayTargets& targets_;
  const RecoveryPoints& points_;
  std::map<Place, std::vector<Run>> runs_;
  size_t held_bytes_ = 0;
};

}  // namespace

Task<Result<void>> replay_journal(ShardContext& shard, std::string path, bool direct,
                                  JournalState state, const ReplayTargets& targets,
                                  const RecoveryPoints& points) {
  const OpenOptions options{.mode = OpenMode::kRead, .direct = direct};
  const auto file = co_await shard.disk.open(path, options);
  MR_CO_TRY(file);
  MR_CO_TRY(co_await check_size(**file, path, state.capacity));
  MR_CO_TRY(co_await (*file)->drop_cache());

  JournalReader reader(**file, shard.buffers, state);
  Patcher patcher(shard, targets, points);
  while (true) {
    const auto group = co_await reader.next();
    MR_CO_TRY(group);
    if (group->empty()) {
      co_return co_await patcher.write_all();
    }
    for_each_entry(*group,
                   [&](const JournalEntry& entry, Bytes bytes) { patcher.add(entry, bytes); });
    if (patcher.full()) {
      MR_CO_TRY(co_await patcher.write_all());
    }
  }
}

}  // namespace millrace
