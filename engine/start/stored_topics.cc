#include "engine/start/stored_topics.h"

#include <utility>

#include "core/settings/table.h"
#include "engine/controller/topic_rules.h"
#include "storage/recovery/partition_directory.h"

namespace millrace {

Result<Settings> stored_settings(const Logger& logger, const Settings& node, std::string_view topic,
                                 const TopicOverrides& overrides) {
  auto settings = node.overridden_by(overrides);
  if (!settings) {
    return make_error(settings.error().code, "topic {}: {}", topic, settings.error().message);
  }
  if (const Result<void> checked = settings->check(); !checked) {
    logger.warn("topic {}: {}; until then the minimum stands for both", topic,
                checked.error().message);
    MR_TRY(settings->set(setting_info(Setting::kMaxCompactionLagMs).name,
                         settings->shown(Setting::kMinCompactionLagMs)));
  }
  return settings;
}

Task<Result<std::vector<PlacedTopic>>> load_topics(const Logger& logger, const Settings& settings,
                                                   TopicStore& store, Provisioner& provisioner) {
  MR_CO_TRY(co_await provisioner.clear_up_all());
  auto records = co_await store.list(TopicState::kLive);
  MR_CO_TRY(records);
  std::vector<PlacedTopic> topics;
  for (TopicRecord& record : *records) {
    const auto its_settings = stored_settings(logger, settings, record.name, record.overrides);
    MR_CO_TRY(its_settings);
    auto partitions = co_await provisioner.place(record);
    MR_CO_TRY(partitions);
    auto topic = std::make_shared<Topic>(
        make_topic(record.name, record.id, record.overrides, *its_settings));
    topic->partitions = std::move(*partitions);
    topics.push_back({std::move(record), std::move(topic)});
  }
  co_return topics;
}

Task<Result<void>> record_folders(const Logger& logger, const Directories& directories,
                                  TopicStore& store, std::span<const PlacedTopic> topics,
                                  const PartitionKeys& held_back) {
  std::vector<TopicRecord> changed;
  for (const PlacedTopic& placed : topics) {
    TopicRecord record = placed.record;
    for (PartitionIndex index{0}; record.has(index); ++index.value) {
      const PartitionRef& found = placed.topic->partitions[index.value];
      const uint32_t number = found.directory;
      if (number == kNoDirectory || directories[number].failure || held_back.contains(found.key)) {
        continue;
      }
      PartitionRecord& partition = record.partitions[index.value];
      if (partition.directory != directories[number].id) {
        logger.info("{} has been moved to {}", partition_name(record.name, index),
                    directories[number].path());
      }
      partition.directory = directories[number].id;
      partition.unlabelled = false;
    }
    if (record.partitions != placed.record.partitions) {
      changed.push_back(std::move(record));
    }
  }
  co_return co_await store.save(changed, TopicState::kLive, TopicState::kLive);
}

}  // namespace millrace
