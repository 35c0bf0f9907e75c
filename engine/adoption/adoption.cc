#include "engine/adoption/adoption.h"

#include <algorithm>

#include "core/io/broadcast.h"
#include "core/io/small_files.h"
#include "core/settings/units.h"
#include "engine/adoption/offset_checkpoint.h"
#include "engine/adoption/partition_check.h"
#include "engine/api/port.h"
#include "storage/recovery/partition_directory.h"

namespace millrace {
namespace {

constexpr size_t kPartitionsCheckedAtOnce = 4;

struct KafkaFolder {
  std::string name;
  const DataDirectory* directory = nullptr;
  Offset start;
  PartitionFindings findings;
};

Task<Result<void>> check_folder(ShardContext& shard, KafkaFolder& folder) {
  const std::string path = join_path(folder.directory->path(), folder.name);
  auto findings = co_await check_kafka_partition(shard, path);
  MR_CO_TRY(findings);
  folder.findings = std::move(*findings);
  co_return Result<void>{};
}

Task<Result<void>> check_share(ShardContext& shard, size_t shard_count,
                               std::span<KafkaFolder* const> folders) {
  FanOut checking(shard.scheduler);
  for (size_t index = shard.id.value; index < folders.size(); index += shard_count) {
    checking.spawn(check_folder(shard, *folders[index]));
    co_await checking.below(kPartitionsCheckedAtOnce);
  }
  co_return co_await checking.finish();
}

/// A folder's name alone, such as "backup-2024", does not make a directory Kafka's.
Task<Result<bool>> is_kafkas(Disk& disk, const DataDirectory& directory) {
  if (directory.failure) {  // What it holds cannot be checked.
    co_return *directory.failure;
  }
  if (directory.has_file(kIdentityFile)) {
    co_return true;
  }
  for (const std::string& name : directory.partitions()) {
    const std::string path = join_path(directory.path(), name);
    const auto contents = co_await survey_partition(disk, path);
    MR_CO_TRY(contents);
    if (!contents->segments.empty()) {
      co_return true;
    }
  }
  co_return false;
}

class Adoption {
 public:
  explicit Adoption(Shards contexts) : contexts_(contexts) {}

  Task<Result<void>> add_directory(const DataDirectory& directory) {
    const auto kafkas = co_await is_kafkas(contexts_.front()->disk, directory);
    MR_CO_TRY(kafkas);
    if (!*kafkas) {
      blank_paths_.push_back(directory.path());
      co_return Result<void>{};
    }
    if (!directory.partitions().empty() && !directory.has_file(kKafkaCleanStopFile)) {
      objections_.add(Objection::kUncleanStop, directory.path());
    }
    std::map<std::string, Offset> starts;
    if (directory.has_file(kLogStartFile)) {
      const std::string path = join_path(directory.path(), kLogStartFile);
      const auto file = co_await read_file(contexts_.front()->disk, path);
      MR_CO_TRY(file);
      if (auto parsed = parse_offset_checkpoint(*file)) {
        starts = std::move(*parsed);
      } else {
        objections_.add(Objection::kBrokenCheckpoint, path);
      }
    }
    for (const std::string& name : directory.partitions()) {
      add_folder({.name = name, .directory = &directory, .start = starts[name]});
    }
    co_return Result<void>{};
  }

  Task<Result<std::vector<TopicRecord>>> finish() {
    if (!folders_.empty()) {
      contexts_.front()->logger.info("checking the {} partitions that Kafka has left",
                                     folders_.size());
      for (const std::string& path : blank_paths_) {
        objections_.add(Objection::kBlankDirectory, path);
      }
    }
    const auto check = [this](ShardId id) {
      return check_share(*contexts_[id.value], contexts_.size(), folders_);
    };
    MR_CO_TRY(co_await on_every_shard(contexts_, check));
    std::vector<TopicRecord> records;
    std::map<Uuid, std::string> names;
    for (const auto& [name, folders] : topics_) {
      records.push_back(describe(name, folders));
      if (const auto [first, added] = names.emplace(records.back().id, name); !added) {
        objections_.add(Objection::kConflictingIds, first->second);
        objections_.add(Objection::kConflictingIds, name);
      }
    }
    MR_CO_TRY(objections_.verdict());
    co_return records;
  }

 private:
  using Folders = std::map<PartitionIndex, KafkaFolder>;

  void add_folder(const KafkaFolder& folder) {
    const size_t hyphen = folder.name.rfind('-');
    const std::string topic = folder.name.substr(0, hyphen);
    const PartitionIndex index{
        static_cast<int32_t>(parse_integer(folder.name.substr(hyphen + 1)).value_or(0))};
    if (!check_topic_name(topic) || partition_name(topic, index) != folder.name) {
      objections_.add(Objection::kBadName, join_path(folder.directory->path(), folder.name));
    } else if (const auto [place, added] = topics_[topic].emplace(index, folder); added) {
      folders_.push_back(&place->second);
    } else {
      objections_.add(Objection::kDuplicatePartition, folder.name);
    }
  }

  TopicRecord describe(const std::string& name, const Folders& folders) {
    TopicRecord record{.name = name};
    record.await_settings();
    std::optional<Uuid> id;
    std::optional<PartitionIndex> first_missing;
    for (const auto& [index, folder] : folders) {
      const PartitionFindings& found = folder.findings;
      for (const Objection objection : found.objections) {
        objections_.add(objection, folder.name);
      }
      if (!first_missing && std::cmp_not_equal(index.value, record.partitions.size())) {
        first_missing = {static_cast<int32_t>(record.partitions.size())};
      }
      if (id && found.topic && id != found.topic) {
        objections_.add(Objection::kConflictingIds, name);
      }
      id = id ? id : found.topic;
      record.leader_epoch = std::max(record.leader_epoch, found.largest_epoch);
      record.partitions.push_back({.directory = folder.directory->id,
                                   .start_min = std::clamp(folder.start, Offset{0}, found.end),
                                   .unlabelled = !found.topic});
    }
    if (first_missing) {
      objections_.add(Objection::kMissingPartition,
                      fmt::format("{} (first {})", name, partition_name(name, *first_missing)));
    }
    record.id = id ? *id : Uuid::generate(contexts_.front()->random);
    return record;
  }

  Shards contexts_;
  std::map<std::string, Folders> topics_;
  std::vector<KafkaFolder*> folders_;
  std::vector<std::string> blank_paths_;
  Objections objections_;
};

}  // namespace

Task<Result<std::vector<TopicRecord>>> find_kafka_topics(Shards contexts,
                                                         const Directories& directories) {
  Adoption adoption(contexts);
  for (const DataDirectory& directory : directories.all()) {
    MR_CO_TRY(co_await adoption.add_directory(directory));
  }
  co_return co_await adoption.finish();
}

}  // namespace millrace
