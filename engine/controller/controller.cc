#include "engine/controller/controller.h"

#include <algorithm>
#include <numeric>

#include "core/io/small_files.h"
#include "engine/shard/broadcast.h"
#include "storage/recovery/partition_directory.h"

namespace millrace {
namespace {

constexpr std::string_view kTopics = "/topics";
constexpr std::string_view kDeletedTopics = "/deleted_topics";  // Those that may still have files.
constexpr size_t kNameBytesMax = 249;
constexpr size_t kDirectoryNameBytesMax = 255;
constexpr size_t kPartitionsRemovedAtOnce = 16;

std::string name_in(const MetadataEntry& entry) {
  return entry.key.substr(entry.key.rfind('/') + 1);
}

Result<TopicRecord> record_in(const MetadataEntry& entry) {
  MR_TRY(check_topic_name(name_in(entry)));
  auto record = TopicRecord::decode(entry.value);
  if (!record) {
    return make_error(record.error().code, "cannot use the metadata at {}: {}", entry.key,
                      record.error().message);
  }
  return record;
}

Task<Result<void>> remove_partition(Disk& disk, std::string path, Uuid topic) {
  const auto found = co_await survey_partition(disk, path);
  MR_CO_TRY(found);
  if (found->topic.value_or(topic) != topic) {
    co_return Result<void>{};
  }
  const auto removed = co_await remove_directory_and_files(disk, path);
  co_return !removed && removed.error().code == ErrorCode::kNotFound ? Result<void>{} : removed;
}

}  // namespace

Result<void> check_topic_name(std::string_view name) {
  constexpr std::string_view kLegal =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
  if (name.empty() || name.size() > kNameBytesMax || name == "." || name == ".." ||
      name.find_first_not_of(kLegal) != std::string_view::npos) {
    return make_error(ErrorCode::kInvalidName,
                      "a topic's name is 1 to {} ASCII letters, digits, '.', '_' and '-', and is "
                      "neither \".\" nor \"..\"",
                      kNameBytesMax);
  }
  return {};
}

Controller::Controller(Shards contexts, EngineShards shards, MetadataStore& store,
                       Settings settings)
    : contexts_(contexts),
      shards_(shards),
      store_(store),
      settings_(std::move(settings)),
      turn_(contexts.front()->scheduler, 1),
      partition_counts_(contexts.size()) {}

Task<Result<TopicList>> Controller::load() {
  MR_CO_TRY(co_await finish_deletions());
  const std::string parent(kTopics);
  const auto entries = co_await store_.list(parent);
  MR_CO_TRY(entries);
  TopicList topics;
  for (const MetadataEntry& entry : *entries) {
    const auto record = record_in(entry);
    MR_CO_TRY(record);
    const auto topic = describe(name_in(entry), *record);
    MR_CO_TRY(topic);
    place(**topic);
    topics.push_back(*topic);
  }
  co_return topics;
}

Task<Result<std::shared_ptr<const Topic>>> Controller::create_topic(TopicSpec spec, bool dry_run) {
  const Semaphore::Permit turn = co_await turn_.acquire();
  MR_CO_TRY(check(spec));
  const TopicRecord record{.id = dry_run ? Uuid{} : Uuid::generate(contexts_.front()->random),
                           .partition_count = spec.partition_count,
                           .overrides = std::move(spec.overrides)};
  const auto described = describe(spec.name, record);
  MR_CO_TRY(described);
  const TopicList topics{*described};
  if (dry_run) {
    co_return topics.front();
  }

  MR_CO_TRY(co_await finish_deletions());
  std::vector<MetadataChange> changes(1);
  changes[0] = {.key = join_path(kTopics, spec.name), .value = record.encode()};
  MR_CO_TRY(co_await store_.commit(std::move(changes)));
  place(**described);

  const auto open = [&](ShardId id) { return shards_[id.value]->open_partitions(topics, nullptr); };
  const auto opened = co_await on_every_shard(contexts_, open);
  if (!opened) {
    MR_CO_TRY(co_await remove(topics.front()));
    co_return make_error(ErrorCode::kIo, "{}", opened.error().message);
  }
  const auto publish = [&](ShardId id) { return shards_[id.value]->publish(topics); };
  MR_CO_TRY(co_await on_every_shard(contexts_, publish));
  contexts_.front()->logger.info("created topic {} with {} partitions", spec.name,
                                 spec.partition_count);
  co_return topics.front();
}

Task<Result<void>> Controller::alter_topic(Uuid id, OverridesChange change, bool dry_run) {
  const Semaphore::Permit turn = co_await turn_.acquire();
  const auto topic = find(id);
  MR_CO_TRY(topic);
  const std::string key = join_path(kTopics, (*topic)->name);
  const auto entry = co_await store_.get(key);
  MR_CO_TRY(entry);
  auto record = record_in(*entry);
  MR_CO_TRY(record);
  MR_CO_TRY(change(record->overrides));
  const auto altered = describe((*topic)->name, *record);
  MR_CO_TRY(altered);
  if (dry_run) {
    co_return Result<void>{};
  }

  std::vector<MetadataChange> changes(1);
  changes[0] = {.key = key, .value = record->encode(), .expected_version = entry->version};
  MR_CO_TRY(co_await store_.commit(std::move(changes)));
  (*altered)->partitions = (*topic)->partitions;
  const TopicList topics{*altered};
  const auto publish = [&](ShardId shard) { return shards_[shard.value]->publish(topics); };
  MR_CO_TRY(co_await on_every_shard(contexts_, publish));
  contexts_.front()->logger.info("altered the settings of topic {}", (*topic)->name);
  co_return Result<void>{};
}

Task<Result<void>> Controller::delete_topic(Uuid id) {
  const Semaphore::Permit turn = co_await turn_.acquire();
  const auto topic = find(id);
  MR_CO_TRY(topic);
  MR_CO_TRY(co_await remove(*topic));
  contexts_.front()->logger.info("deleted topic {}", (*topic)->name);
  co_return Result<void>{};
}

Result<std::shared_ptr<const Topic>> Controller::find(Uuid id) const {
  const Catalog& catalog = shards_.front()->catalog();
  const Topic* const found = catalog.find(id);
  if (found == nullptr) {
    return make_error(ErrorCode::kNotFound, "no topic has the id {}", id.text());
  }
  return catalog.topics.at(found->name);
}

Result<void> Controller::check(const TopicSpec& spec) const {
  MR_TRY(check_topic_name(spec.name));
  if (shards_.front()->catalog().find(spec.name) != nullptr) {
    return make_error(ErrorCode::kAlreadyExists, "topic {} already exists", spec.name);
  }
  if (spec.partition_count < 1) {
    return make_error(ErrorCode::kInvalidPartitionCount, "a topic needs at least one partition");
  }
  if (fmt::format("{}-{}", spec.name, spec.partition_count - 1).size() > kDirectoryNameBytesMax) {
    return make_error(ErrorCode::kInvalidName,
                      "the name is too long for the directories of {} partitions; shorten it",
                      spec.partition_count);
  }
  const size_t existing = std::reduce(partition_counts_.begin(), partition_counts_.end());
  const auto limit = static_cast<size_t>(settings_.number(Setting::kMaxPartitions));
  if (existing + spec.partition_count > limit) {
    return make_error(ErrorCode::kInvalidPartitionCount,
                      "this node has {} partitions, and {} more would exceed max.partitions={}",
                      existing, spec.partition_count, limit);
  }
  return {};
}

Result<std::shared_ptr<Topic>> Controller::describe(std::string name,
                                                    const TopicRecord& record) const {
  const auto settings = settings_.for_topic(record.overrides);
  MR_TRY(settings);
  return std::make_shared<Topic>(
      Topic{.name = std::move(name),
            .id = record.id,
            .overrides = record.overrides,
            .settings = *settings,
            .rules = BatchRules::from(*settings),
            .partitions = std::vector<PartitionRef>(record.partition_count)});
}

// In turn from the emptiest shard, which spreads both the topic and the node's whole load.
void Controller::place(Topic& topic) {
  size_t shard = std::ranges::min_element(partition_counts_) - partition_counts_.begin();
  for (PartitionRef& partition : topic.partitions) {
    partition = {.key = next_key_++, .owner = {static_cast<uint32_t>(shard)}};
    ++partition_counts_[shard];
    shard = (shard + 1) % partition_counts_.size();
  }
}

Task<Result<void>> Controller::remove(std::shared_ptr<const Topic> topic) {
  const std::string key = join_path(kTopics, topic->name);
  const auto entry = co_await store_.get(key);
  MR_CO_TRY(entry);
  std::vector<MetadataChange> changes(2);
  changes[0] = {.key = key, .expected_version = entry->version};
  changes[1] = {.key = join_path(kDeletedTopics, topic->name), .value = entry->value};
  MR_CO_TRY(co_await store_.commit(std::move(changes)));

  for (const PartitionRef& partition : topic->partitions) {
    --partition_counts_[partition.owner.value];
  }
  const auto withdraw = [&](ShardId id) { return shards_[id.value]->withdraw(*topic); };
  MR_CO_TRY(co_await on_every_shard(contexts_, withdraw));
  co_return co_await finish_deletions();
}

Task<Result<void>> Controller::finish_deletions() {
  const std::string parent(kDeletedTopics);
  const auto entries = co_await store_.list(parent);
  MR_CO_TRY(entries);
  for (const MetadataEntry& entry : *entries) {
    const auto record = record_in(entry);
    MR_CO_TRY(record);
    const std::string name = name_in(entry);
    MR_CO_TRY(co_await remove_files(name, *record));
    std::vector<MetadataChange> changes(1);
    changes[0] = {.key = entry.key, .expected_version = entry.version};
    MR_CO_TRY(co_await store_.commit(std::move(changes)));
  }
  co_return Result<void>{};
}

Task<Result<void>> Controller::remove_files(std::string name, TopicRecord record) {
  const ShardContext& context = *contexts_.front();
  const std::string root(settings_.text(Setting::kLogDirs));
  FanOut removing(context.scheduler);
  for (PartitionIndex index{0}; index.value < record.partition_count; ++index.value) {
    removing.spawn(remove_partition(context.disk, partition_path(root, name, index), record.id));
    co_await removing.below(kPartitionsRemovedAtOnce);
  }
  MR_CO_TRY(co_await removing.finish());
  co_return co_await context.disk.sync_directory(root);
}

}  // namespace millrace
