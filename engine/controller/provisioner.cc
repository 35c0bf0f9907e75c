#include "engine/controller/provisioner.h"

#include <algorithm>
#include <set>

#include <utility>
#include "core/io/broadcast.h"
#include "storage/recovery/partition_directory.h"
#include "storage/segment/space.h"

namespace millrace {
namespace {

using enum TopicState;

/// What is to be cleared up of these partitions alone.
TopicRecord only(TopicRecord record, std::span<const PartitionIndex> indexes) {
  const std::vector<PartitionRecord> all =
      std::exchange(record.partitions, std::vector<PartitionRecord>(record.partitions.size()));
  for (const PartitionIndex index : indexes) {
    record.partitions[index.value] = all[index.value];
  }
  return record;
}

void put_at(std::span<const PartitionIndex> indexes, std::span<const PartitionRef> some,
            std::vector<PartitionRef>& all) {
  for (size_t place = 0; place < indexes.size(); ++place) {
    all[indexes[place].value] = some[place];
  }
}

}  // namespace

Task<Result<void>> Provisioner::clear_up_all() {
  const auto doomed = co_await store_.list(kDoomed);
  MR_CO_TRY(doomed);
  for (const TopicRecord& record : *doomed) {
    co_await clear_up_or_warn(record);
  }
  co_return Result<void>{};
}

Task<Result<std::vector<PartitionRef>>> Provisioner::place(const TopicRecord& record) {
  const auto folders = co_await find_folders(home().disk, directories_, record);
  MR_CO_TRY(folders);
  std::vector<PartitionIndex> held;
  std::vector<uint32_t> directories;
  for (PartitionIndex index{0}; record.has(index); ++index.value) {
    if (record.partitions[index.value].has_folder()) {
      held.push_back(index);
      directories.push_back((*folders)[index.value]);
    }
  }
  std::vector<PartitionRef> partitions(record.partitions.size());
  put_at(held, placer_.add(directories), partitions);
  co_return partitions;
}

Task<Result<void>> Provisioner::add(TopicRecord record, Topic& topic,
                                    std::span<const PartitionIndex> indexes) {
  record.partitions.resize(std::max<size_t>(record.partitions.size(), indexes.back().value + 1));
  MR_CO_TRY(co_await clear_journals());
  while (true) {
    const size_t online = directories_.online().size();
    auto outcome = co_await try_to_add(record, topic, indexes);
    // An attempt that finds a directory out of order is made again without it.
    if (outcome || directories_.online().size() == online) {
      co_return outcome || outcome.error().code == ErrorCode::kNoSpace ? outcome
                                                                       : as_final(outcome);
    }
  }
}

Task<Result<void>> Provisioner::try_to_add(TopicRecord record, Topic& topic,
                                           std::span<const PartitionIndex> indexes) {
  MR_CO_TRY(directories_.check_any_online());
  const auto chosen = co_await choose_directories(record, indexes);
  MR_CO_TRY(chosen);
  for (size_t place = 0; place < indexes.size(); ++place) {
    record.partitions[indexes[place].value].directory = directories_[(*chosen)[place]].id;
  }
  record.doom = Uuid::generate(home().random);
  if (record.id == Uuid{}) {
    topic.id = record.id = record.doom;
  }
  const TopicRecord doomed = only(record, indexes);
  MR_CO_TRY(co_await store_.save(doomed, kAbsent, kDoomed));

  const std::vector<PartitionRef> added = placer_.add(*chosen);
  const auto only_added = std::make_shared<Topic>(topic);
  only_added->partitions.assign(record.partitions.size(), PartitionRef{});
  put_at(indexes, added, only_added->partitions);
  const PlacedTopic placed{doomed, only_added};
  auto outcome = co_await make_folders(placed);
  bool may_be_live = false;
  if (outcome) {
    outcome = co_await store_.promote(doomed, record);
    may_be_live = !outcome.failed_with(ErrorCode::kNoSpace);
  }
  if (outcome) {
    topic.partitions.resize(record.partitions.size());
    put_at(indexes, added, topic.partitions);
    co_return outcome;
  }

  placer_.remove(added);
  MR_CO_TRY(co_await close(added));
  if (!may_be_live) {
    co_await clear_up_or_warn(doomed);
  }
  co_return outcome;
}

// The topic may have had these partitions before, in a copy of the metadata that has been lost.
// Their folders are used where they are, since two of one partition would stop the next start.
Task<Result<std::vector<uint32_t>>> Provisioner::choose_directories(
    const TopicRecord& record, std::span<const PartitionIndex> indexes) {
  std::vector<uint32_t> chosen = placer_.choose_directories(directories_.online(), indexes.size());
  if (record.id != Uuid{}) {
    const auto found = co_await find_folders(home().disk, directories_, record);
    MR_CO_TRY(found);
    for (size_t place = 0; place < indexes.size(); ++place) {
      if (const uint32_t holder = (*found)[indexes[place].value]; holder != kNoDirectory) {
        chosen[place] = holder;
      }
    }
  }
  co_return chosen;
}

Task<Result<void>> Provisioner::drop(TopicRecord record, const Topic& topic,
                                     std::span<const PartitionIndex> indexes, Files files) {
  TopicRecord doomed = only(record, indexes);
  doomed.deleted = true;
  doomed.doom = Uuid::generate(home().random);
  std::vector<PartitionRef> dropped;
  std::vector<ReplicaId> ids;
  for (const PartitionIndex index : indexes) {
    dropped.push_back(topic.partitions[index.value]);
    ids.push_back({topic.id, index});
    record.partitions[index.value] = {};
  }
  MR_CO_TRY(co_await close(dropped));
  const auto forget = [&](ShardId id) { return shards_[id.value]->forget(ids); };
  MR_CO_TRY(co_await on_every_shard(contexts_, forget));
  journals_name_dropped_ = true;
  if (files == Files::kSetAside) {
    MR_CO_TRY(co_await clear_journals());
    MR_CO_TRY(co_await set_aside(topic, indexes));
  }
  const auto demote = [&] { return store_.demote(record, doomed); };
  MR_CO_TRY(co_await once_ballast_is_gone(home().scheduler, demote));
  placer_.remove(dropped);
  co_await clear_up_or_warn(doomed);
  co_return Result<void>{};
}

// A start would replay them into whichever folder it found, or miss one. This takes room, and so
// is not done for a removal, which may be what makes the room.
Task<Result<void>> Provisioner::clear_journals() {
  if (journals_name_dropped_) {
    const auto checkpoint = [this](ShardId id) { return shards_[id.value]->checkpoint(); };
    MR_CO_TRY(co_await on_every_shard(contexts_, checkpoint));
    journals_name_dropped_ = false;
  }
  co_return Result<void>{};
}

Task<Result<void>> Provisioner::close(std::span<const PartitionRef> partitions) {
  const auto close = [&](ShardId id) { return shards_[id.value]->close_partitions(partitions); };
  co_return co_await on_every_shard(contexts_, close);
}

Task<Result<void>> Provisioner::set_aside(const Topic& topic,
                                          std::span<const PartitionIndex> indexes) {
  for (const PartitionIndex index : indexes) {
    const uint32_t number = topic.partitions[index.value].directory;
    if (number == kNoDirectory) {
      continue;
    }
    const std::string& root = directories_[number].path();
    const std::string path = partition_path(root, topic.name, index);
    const Uuid unique = Uuid::generate(home().random);
    const auto aside = co_await set_partition_aside(home().disk, path, unique);
    if (!aside && aside.error().code != ErrorCode::kNotFound) {
      co_return aside.error();
    }
    MR_CO_TRY(co_await home().disk.sync_directory(root));
  }
  co_return Result<void>{};
}

Task<Result<void>> Provisioner::make_folders(const PlacedTopic& placed) {
  const auto doomed = co_await store_.list(kDoomed);
  MR_CO_TRY(doomed);
  for (const TopicRecord& namesake : *doomed) {
    if (namesake.name == placed.record.name && namesake.doom != placed.record.doom) {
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

Task<Result<void>> Provisioner::remove(TopicRecord record, const Topic& topic) {
  record.deleted = true;
  record.doom = record.id;
  const auto doom = [&] { return store_.save(record, kLive, kDoomed); };
  MR_CO_TRY(co_await once_ballast_is_gone(home().scheduler, doom));

  placer_.remove(topic.partitions);
  const auto withdraw = [&](ShardId id) { return shards_[id.value]->withdraw(topic); };
  MR_CO_TRY(co_await on_every_shard(contexts_, withdraw));
  co_await clear_up_or_warn(record);
  co_return Result<void>{};
}

// The record stays for as long as a directory that is offline may hold one of the folders.
Task<Result<void>> Provisioner::clear_up(TopicRecord doomed) {
  const std::vector<PartitionRecord> before = doomed.partitions;
  MR_CO_TRY(co_await remove_folders(home(), directories_, doomed));
  if (doomed.partitions == before) {
    co_return Result<void>{};
  }
  const TopicState next = doomed.has_folders() ? kDoomed : kAbsent;
  co_return co_await store_.save(doomed, kDoomed, next);
}

Task<> Provisioner::clear_up_or_warn(const TopicRecord& doomed) {
  const auto cleared = co_await clear_up(doomed);
  if (!cleared) {
    home().logger.warn("{}; the next start removes what is left of topic {}",
                       cleared.error().message, doomed.name);
  }
}

}  // namespace millrace
