#include "engine/controller/folders.h"

#include <set>

#include "core/io/small_files.h"
#include "core/runtime/fan_out.h"
#include "storage/recovery/partition_directory.h"
#include "storage/segment/segment_name.h"

namespace millrace {
namespace {

constexpr size_t kFoldersAtOnce = 16;

Task<Result<uint32_t>> find_folder(Disk& disk, const Directories& directories,
                                   const TopicRecord& topic, PartitionIndex index) {
  std::vector<uint32_t> holders = directories.online();
  const std::string name = partition_name(topic.name, index);
  std::erase_if(holders,
                [&](uint32_t number) { return !directories[number].partitions().contains(name); });
  if (holders.size() == 1 &&
      directories[holders[0]].id == topic.partitions[index.value].directory) {
    co_return holders[0];
  }

  uint32_t found = kNoDirectory;
  for (const uint32_t number : holders) {
    const std::string path = join_path(directories[number].path(), name);
    const auto contents = co_await survey_partition(disk, path);
    if (contents && contents->topic.value_or(topic.id) != topic.id) {
      continue;  // An earlier topic's. One that cannot be read is left to recovery.
    }
    if (found != kNoDirectory) {
      co_return make_error(ErrorCode::kConflict,
                           "{} is in both {} and {}; move the wrong one out of log.dirs", name,
                           directories[found].path(), directories[number].path());
    }
    found = number;
  }
  co_return found;
}

Task<Result<void>> remove_folder(Disk& disk, DataDirectory& directory, const TopicRecord& topic,
                                 PartitionIndex index) {
  const std::string name = partition_name(topic.name, index);
  const std::string path = join_path(directory.path(), name);
  const auto found = co_await survey_partition(disk, path);
  MR_CO_TRY(found);
  if (found->topic.value_or(topic.id) != topic.id) {
    co_return Result<void>{};
  }
  // Records mean that the creation did finish, in a copy of the metadata that has been lost.
  if (!topic.deleted && !found->segments.empty()) {
    const std::string first = segment_path(path, found->segments.front(), kLogSuffix);
    const auto size = co_await file_size(disk, first);
    MR_CO_TRY(size);
    if (*size > 0 || found->segments.size() > 1) {
      co_return Result<void>{};
    }
  }
  directory.forget(name);
  const auto removed = co_await remove_directory_and_files(disk, path);
  co_return removed.failed_with(ErrorCode::kNotFound) ? Result<void>{} : removed;
}

}  // namespace

Task<Result<std::vector<uint32_t>>> find_folders(Disk& disk, const Directories& directories,
                                                 const TopicRecord& topic) {
  std::vector<uint32_t> numbers;
  for (PartitionIndex index{0}; topic.has(index); ++index.value) {
    const auto number = co_await find_folder(disk, directories, topic, index);
    MR_CO_TRY(number);
    numbers.push_back(*number);
  }
  co_return numbers;
}

std::vector<LogPlan> plan_logs(const Directories& directories,
                               std::span<const PlacedTopic> topics) {
  std::vector<LogPlan> plans;
  for (const auto& [record, topic] : topics) {
    const LogOptions options = LogOptions::from(topic->settings);
    for (PartitionIndex index{0}; topic->has(index); ++index.value) {
      const PartitionRef& partition = topic->partitions[index.value];
      if (partition.directory == kNoDirectory) {
        continue;
      }
      const DataDirectory& directory = directories[partition.directory];
      const PartitionRecord& recorded = record.partitions[index.value];
      plans.push_back({.partition = partition,
                       .spec = {.id = {.topic = topic->id, .partition = index},
                                .directory = partition_path(directory.path(), topic->name, index),
                                .options = options,
                                .start_min = recorded.start_min,
                                .sole_epoch = record.sole_epoch()},
                       .recorded_directory = recorded.directory});
    }
  }
  return plans;
}

Task<Result<void>> label_folders(ShardContext& shard, const Directories& directories,
                                 uint32_t directory, std::span<const PlacedTopic> topics) {
  FanOut labelling(shard.scheduler);
  for (const PlacedTopic& placed : topics) {
    const TopicRecord& record = placed.record;
    for (PartitionIndex index{0}; record.has(index); ++index.value) {
      if (record.partitions[index.value].unlabelled &&
          placed.topic->partitions[index.value].directory == directory) {
        const std::string folder =
            partition_path(directories[directory].path(), record.name, index);
        labelling.spawn(
            replace_file(shard.disk, join_path(folder, kIdFile), id_file_text(record.id)));
        co_await labelling.below(kFoldersAtOnce);
      }
    }
  }
  co_return co_await labelling.finish();
}

Task<Result<void>> remove_folders(ShardContext& shard, Directories& directories,
                                  TopicRecord& topic) {
  std::set<uint32_t> changed;
  FanOut removing(shard.scheduler);
  for (PartitionIndex index{0}; topic.has(index); ++index.value) {
    Uuid& recorded = topic.partitions[index.value].directory;
    if (const uint32_t number = directories.find_online(recorded); number != kNoDirectory) {
      changed.insert(number);
      recorded = {};
      removing.spawn(remove_folder(shard.disk, directories[number], topic, index));
      co_await removing.below(kFoldersAtOnce);
    }
  }
  MR_CO_TRY(co_await removing.finish());
  for (const uint32_t number : changed) {
    MR_CO_TRY(co_await shard.disk.sync_directory(directories[number].path()));
  }
  co_return Result<void>{};
}

}  // namespace millrace
