#include "engine/controller/controller.h"

#include <algorithm>
#include <set>

#include "core/settings/table.h"
#include "engine/shard/broadcast.h"

namespace millrace {
namespace {

using enum TopicState;

constexpr size_t kNameBytesMax = 249;
constexpr size_t kDirectoryNameBytesMax = 255;

// The storage gives up its ballast within a second of a drive filling up.
constexpr std::chrono::seconds kBallastPatience{3};
constexpr std::chrono::milliseconds kBallastRetry{100};

std::shared_ptr<Topic> unplaced_topic(const TopicRecord& record, const Settings& settings) {
  return std::make_shared<Topic>(
      Topic{.name = record.name,
            .id = record.id,
            .overrides = record.overrides,
            .settings = settings,
            .rules = BatchRules::from(settings),
            .leader_epoch = record.leader_epoch,
            .partitions = std::vector<PartitionRef>(record.partitions.size())});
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

Controller::Controller(Shards contexts, EngineShards shards, Directories& directories,
                       Settings settings)
    : contexts_(contexts),
      shards_(shards),
      directories_(directories),
      store_(directories.metadata()),
      settings_(std::move(settings)),
      turn_(contexts.front()->scheduler, 1),
      placer_(contexts.size()) {}

Task<Result<std::vector<PlacedTopic>>> Controller::load() {
  const auto doomed = co_await store_.list(kDoomed);
  MR_CO_TRY(doomed);
  for (const TopicRecord& record : *doomed) {
    co_await clear_up_or_warn(record);
  }

  auto records = co_await store_.list(kLive);
  MR_CO_TRY(records);
  std::vector<PlacedTopic> topics;
  for (TopicRecord& record : *records) {
    const auto settings = stored_settings(record);
    MR_CO_TRY(settings);
    const std::shared_ptr<Topic> topic = unplaced_topic(record, *settings);
    const auto folders = co_await find_folders(home().disk, directories_, record);
    MR_CO_TRY(folders);
    topic->partitions = placer_.add(*folders);
    topics.push_back({std::move(record), topic});
  }
  co_return topics;
}

Task<Result<void>> Controller::record_folders(std::span<const PlacedTopic> topics,
                                              const PartitionKeys& held_back) {
  std::vector<TopicRecord> changed;
  for (const PlacedTopic& placed : topics) {
    TopicRecord record = placed.record;
    for (PartitionIndex index{0}; record.has(index); ++index.value) {
      const PartitionRef& found = placed.topic->partitions[index.value];
      const uint32_t number = found.directory;
      if (number == kNoDirectory || directories_[number].failure || held_back.contains(found.key)) {
        continue;
      }
      PartitionRecord& partition = record.partitions[index.value];
      if (partition.directory != directories_[number].id) {
        home().logger.info("{} has been moved to {}", partition_name(record.name, index),
                           directories_[number].path());
      }
      partition.directory = directories_[number].id;
      partition.unlabelled = false;
    }
    if (record.partitions != placed.record.partitions) {
      changed.push_back(std::move(record));
    }
  }
  co_return co_await store_.save(changed, kLive, kLive);
}

Task<Result<std::shared_ptr<const Topic>>> Controller::create_topic(TopicSpec spec, bool dry_run) {
  const Semaphore::Permit turn = co_await turn_.acquire();
  MR_CO_TRY(check(spec));
  TopicRecord record{.name = spec.name,
                     .overrides = std::move(spec.overrides),
                     .partitions = std::vector<PartitionRecord>(spec.partition_count)};
  const auto topic = describe(record);
  MR_CO_TRY(topic);
  while (!dry_run) {
    const size_t online = directories_.online().size();
    const auto created = co_await try_to_create(record, *topic);
    if (created) {
      home().logger.info("created topic {} with {} partitions", spec.name, spec.partition_count);
      break;
    }
    // An attempt that finds a directory out of order is made again without it.
    if (directories_.online().size() == online) {
      const Error& error = created.error();
      co_return make_error(error.code == ErrorCode::kNoSpace ? error.code : ErrorCode::kIo, "{}",
                           error.message);
    }
  }
  co_return std::shared_ptr<const Topic>(*topic);
}

Task<Result<void>> Controller::alter_topic(Uuid id, OverridesChange change, bool dry_run) {
  const Semaphore::Permit turn = co_await turn_.acquire();
  const auto topic = find(id);
  MR_CO_TRY(topic);
  auto record = co_await store_.get_live((*topic)->name);
  MR_CO_TRY(record);
  MR_CO_TRY(record->alter(change));
  const auto altered = describe(*record);
  MR_CO_TRY(altered);
  if (dry_run) {
    co_return Result<void>{};
  }

  MR_CO_TRY(co_await store_.save(*record, kLive, kLive));
  (*altered)->partitions = (*topic)->partitions;
  home().logger.info("altered the settings of topic {}", record->name);
  co_return co_await publish(*altered);
}

Task<Result<void>> Controller::delete_topic(Uuid id) {
  const Semaphore::Permit turn = co_await turn_.acquire();
  const auto topic = find(id);
  MR_CO_TRY(topic);
  auto record = co_await store_.get_live((*topic)->name);
  MR_CO_TRY(record);
  record->deleted = true;

  const Instant deadline = home().clock.now() + kBallastPatience;
  auto doomed = co_await store_.save(*record, kLive, kDoomed);
  while (!doomed && doomed.error().code == ErrorCode::kNoSpace && home().clock.now() < deadline) {
    co_await home().scheduler.sleep_for(kBallastRetry);
    doomed = co_await store_.save(*record, kLive, kDoomed);
  }
  MR_CO_TRY(doomed);

  co_await withdraw(**topic);
  co_await clear_up_or_warn(*record);
  home().logger.info("deleted topic {}", record->name);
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
  if (partition_name(spec.name, {spec.partition_count - 1}).size() > kDirectoryNameBytesMax) {
    return make_error(ErrorCode::kInvalidName,
                      "the name is too long for the directories of {} partitions; shorten it",
                      spec.partition_count);
  }
  const size_t existing = placer_.partition_count();
  const auto limit = static_cast<size_t>(settings_.number(Setting::kMaxPartitions));
  if (existing + spec.partition_count > limit) {
    return make_error(ErrorCode::kInvalidPartitionCount,
                      "this node has {} partitions, and {} more would exceed max.partitions={}",
                      existing, spec.partition_count, limit);
  }
  return {};
}

Result<std::shared_ptr<Topic>> Controller::describe(const TopicRecord& record) const {
  const auto settings = settings_.for_topic(record.overrides);
  MR_TRY(settings);
  return unplaced_topic(record, *settings);
}

// The node's settings may have come to contradict the topic's. The longer lag removes less.
Result<Settings> Controller::stored_settings(const TopicRecord& record) const {
  auto settings = settings_.overridden_by(record.overrides);
  if (!settings) {
    return make_error(settings.error().code, "topic {}: {}", record.name, settings.error().message);
  }
  if (const Result<void> checked = settings->check(); !checked) {
    home().logger.warn("topic {}: {}; until then the minimum stands for both", record.name,
                       checked.error().message);
    MR_TRY(settings->set(setting_info(Setting::kMaxCompactionLagMs).name,
                         settings->shown(Setting::kMinCompactionLagMs)));
  }
  return settings;
}

Task<Result<void>> Controller::try_to_create(TopicRecord record, std::shared_ptr<Topic> topic) {
  MR_CO_TRY(directories_.check_any_online());
  const std::vector<uint32_t> chosen =
      placer_.choose_directories(directories_.online(), record.partitions.size());
  for (size_t index = 0; index < chosen.size(); ++index) {
    record.partitions[index].directory = directories_[chosen[index]].id;
  }
  topic->id = record.id = Uuid::generate(home().random);
  MR_CO_TRY(co_await store_.save(record, kAbsent, kDoomed));

  topic->partitions = placer_.add(chosen);
  const PlacedTopic placed{record, topic};
  auto outcome = co_await make_folders(placed);
  bool may_be_live = false;
  if (outcome) {
    outcome = co_await store_.save(record, kDoomed, kLive);
    may_be_live = outcome || outcome.error().code != ErrorCode::kNoSpace;
  }
  if (outcome) {
    co_return co_await publish(topic);
  }
  co_await withdraw(*topic);
  if (!may_be_live) {
    co_await clear_up_or_warn(record);
  }
  co_return outcome;
}

Task<Result<void>> Controller::make_folders(const PlacedTopic& placed) {
  const auto doomed = co_await store_.list(kDoomed);
  MR_CO_TRY(doomed);
  for (const TopicRecord& namesake : *doomed) {
    if (namesake.name == placed.record.name && namesake.id != placed.record.id) {
      MR_CO_TRY(co_await clear_up(namesake));
    }
  }

  const std::vector<LogPlan> plans = plan_logs(directories_, {&placed, 1});
  std::set<uint32_t> numbers;
  for (const LogPlan& plan : plans) {
    numbers.insert(plan.partition.directory);
  }
  for (const uint32_t number : numbers) {
    if (directories_[number].failure) {
      co_return *directories_[number].failure;
    }
    const auto open = [&](ShardId id) { return shards_[id.value]->open_partitions(number, plans); };
    MR_CO_TRY(co_await on_every_shard(contexts_, open));
  }
  co_return Result<void>{};
}

Task<Result<void>> Controller::publish(std::shared_ptr<const Topic> topic) {
  const TopicList topics{std::move(topic)};
  const auto publish = [&](ShardId id) { return shards_[id.value]->publish(topics); };
  co_return co_await on_every_shard(contexts_, publish);
}

Task<> Controller::withdraw(const Topic& topic) {
  placer_.remove(topic.partitions);
  const auto withdraw = [&](ShardId id) { return shards_[id.value]->withdraw(topic); };
  const auto withdrawn = co_await on_every_shard(contexts_, withdraw);
  MR_ASSERT(withdrawn);
}

// The record stays for as long as a directory that is offline may hold one of the folders.
Task<Result<void>> Controller::clear_up(TopicRecord doomed) {
  const std::vector<PartitionRecord> before = doomed.partitions;
  MR_CO_TRY(co_await remove_folders(home(), directories_, doomed));
  if (doomed.partitions == before) {
    co_return Result<void>{};
  }
  const bool done = std::ranges::all_of(doomed.partitions, [](const PartitionRecord& partition) {
    return partition.directory == Uuid{};
  });
  const TopicState next = done ? kAbsent : kDoomed;
  co_return co_await store_.save(doomed, kDoomed, next);
}

Task<> Controller::clear_up_or_warn(const TopicRecord& doomed) {
  const auto cleared = co_await clear_up(doomed);
  if (!cleared) {
    home().logger.warn("{}; the next start removes what is left of topic {}",
                       cleared.error().message, doomed.name);
  }
}

}  // namespace millrace
