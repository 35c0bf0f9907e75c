#include "engine/controller/controller.h"

#include "core/io/broadcast.h"
#include "engine/controller/topic_rules.h"
#include "storage/segment/space.h"

namespace millrace {
namespace {

using enum TopicState;

std::vector<PartitionIndex> indexes_between(int32_t first, int32_t total) {
  std::vector<PartitionIndex> indexes;
  for (PartitionIndex index{first}; index.value < total; ++index.value) {
    indexes.push_back(index);
  }
  return indexes;
}

}  // namespace

Controller::Controller(Shards contexts, EngineShards shards, const Settings& settings,
                       TopicStore& store, Provisioner& provisioner)
    : contexts_(contexts),
      shards_(shards),
      settings_(settings),
      store_(store),
      provisioner_(provisioner),
      turn_(contexts.front()->scheduler, 1) {}

Task<Result<void>> Controller::start(std::span<const PlacedTopic> stored) {
  TopicList topics;
  for (const PlacedTopic& placed : stored) {
    const auto topic = std::make_shared<Topic>(*placed.topic);
    lead_all(*topic, placed.record);
    topics.push_back(topic);
  }
  return publish(CatalogUpdate{.topics = std::move(topics)});
}

Task<Result<void>> Controller::announce(FrontAddresses addresses) {
  nodes_ = {{self(), std::move(addresses), std::string(settings_.text(Setting::kRack))}};
  return publish(CatalogUpdate{});
}

Task<Result<std::shared_ptr<const Topic>>> Controller::create_topic(TopicSpec spec, bool dry_run) {
  const Semaphore::Permit turn = co_await turn_.acquire();
  if (!spec.assignment.empty()) {
    spec.partition_count = static_cast<int32_t>(spec.assignment.size());
  }
  MR_CO_TRY(check(spec));
  TopicRecord record{.name = spec.name,
                     .overrides = std::move(spec.overrides),
                     .partitions = std::vector<PartitionRecord>(spec.partition_count)};
  const auto topic = describe(record);
  MR_CO_TRY(topic);
  lead_all(**topic, record);
  if (dry_run) {
    (*topic)->partitions.resize(spec.partition_count);
  } else {
    const std::vector<PartitionIndex> all = indexes_between(0, spec.partition_count);
    MR_CO_TRY(co_await provisioner_.add(record, **topic, all));
    MR_CO_TRY(co_await publish(*topic));
    home().logger.info("created topic {} with {} partitions", spec.name, spec.partition_count);
  }
  co_return std::shared_ptr<const Topic>(*topic);
}

Task<Result<void>> Controller::add_partitions(Uuid id, Growth growth, bool dry_run) {
  const int32_t total = growth.total;
  const Semaphore::Permit turn = co_await turn_.acquire();
  const auto topic = find(id);
  MR_CO_TRY(topic);
  const auto present = static_cast<int32_t>((*topic)->partitions.size());
  MR_CO_TRY(
      check_growth((*topic)->name, present, total, provisioner_.partition_count(), settings_));
  if (!growth.assignment.empty()) {
    MR_CO_TRY(check_assignment(growth.assignment, total - present, 1, nodes()));
  }
  if (dry_run) {
    co_return Result<void>{};
  }

  auto record = co_await store_.get_live((*topic)->name);
  MR_CO_TRY(record);
  record->partitions.resize(total);
  const auto grown = std::make_shared<Topic>(**topic);
  const std::vector<PartitionIndex> added = indexes_between(present, total);
  MR_CO_TRY(co_await provisioner_.add(*record, *grown, added));
  lead_all(*grown, *record);
  home().logger.info("topic {} now has {} partitions", grown->name, total);
  co_return co_await publish(grown);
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

  const auto save = [&] { return store_.save(*record, kLive, kLive); };
  MR_CO_TRY(co_await once_ballast_is_gone(home().scheduler, save));
  (*altered)->partitions = (*topic)->partitions;
  lead_all(**altered, *record);
  home().logger.info("altered the settings of topic {}", record->name);
  co_return co_await publish(*altered);
}

Task<Result<void>> Controller::delete_topic(Uuid id) {
  const Semaphore::Permit turn = co_await turn_.acquire();
  const auto topic = find(id);
  MR_CO_TRY(topic);
  auto record = co_await store_.get_live((*topic)->name);
  MR_CO_TRY(record);
  MR_CO_TRY(co_await provisioner_.remove(*record, **topic));
  home().logger.info("deleted topic {}", record->name);
  co_return Result<void>{};
}

Task<std::vector<Result<void>>> Controller::elect_leaders(std::vector<PartitionId> partitions,
                                                          Election /*election*/) {
  std::vector<Result<void>> outcomes;
  for (const PartitionId& partition : partitions) {
    const Result<void> found = check_exists(partition);
    outcomes.push_back(found ? Error{ErrorCode::kElectionNotNeeded, "the only node leads it"}
                             : found);
  }
  co_return outcomes;
}

Task<std::vector<Result<void>>> Controller::reassign(std::vector<Reassignment> moves) {
  std::vector<Result<void>> outcomes;
  for (const Reassignment& move : moves) {
    Result<void>& outcome = outcomes.emplace_back(check_exists(move.partition));
    if (outcome) {
      outcome = move.replicas ? check_replica_list(*move.replicas, nodes())
                              : Error{ErrorCode::kNotReassigning, "it is not being reassigned"};
    }
  }
  co_return outcomes;
}

Result<void> Controller::check_exists(PartitionId partition) const {
  const auto topic = find(partition.topic);
  MR_TRY(topic);
  if (!(*topic)->has(partition.index)) {
    return make_error(ErrorCode::kNotFound, "topic {} has no partition {}", (*topic)->name,
                      partition.index.value);
  }
  return {};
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
  MR_TRY(spec.assignment.empty()
             ? check_replica_count(spec.replica_count, 1)
             : check_assignment(spec.assignment, spec.assignment.size(), 1, nodes()));
  return check_growth(spec.name, 0, spec.partition_count, provisioner_.partition_count(),
                      settings_);
}

void Controller::lead_all(Topic& topic, const TopicRecord& record) const {
  topic.replication.assign(
      record.partitions.size(),
      {.leader = self(), .epoch = record.leader_epoch, .replicas = nodes(), .in_sync = nodes()});
}

Result<std::shared_ptr<Topic>> Controller::describe(const TopicRecord& record) const {
  const auto settings = settings_.for_topic(record.overrides);
  MR_TRY(settings);
  return std::make_shared<Topic>(make_topic(record.name, record.id, record.overrides, *settings));
}

Task<Result<void>> Controller::publish(std::shared_ptr<const Topic> topic) {
  return publish(CatalogUpdate{.topics = {std::move(topic)}});
}

Task<Result<void>> Controller::publish(CatalogUpdate update) {
  update.controller = self();
  update.nodes = nodes_;
  const auto apply = [&](ShardId id) { return shards_[id.value]->apply(update); };
  co_return co_await on_every_shard(contexts_, apply);
}

}  // namespace millrace
