#include "engine/cluster/quartermaster.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "engine/some_of.h"
#include "storage/recovery/partition_directory.h"

namespace millrace {

namespace {

using Files = Provisioner::Files;

constexpr Duration kProvisioningPause = std::chrono::seconds(1);

}  // namespace

Quartermaster::Quartermaster(ClusterContext& context, Holdings& holdings, Publisher& publisher,
                             TopicStore& store, Provisioner& provisioner)
    : context_(context),
      holdings_(holdings),
      publisher_(publisher),
      store_(store),
      provisioner_(provisioner),
      changes_(context.mirror) {}

Task<> Quartermaster::run() {
  Instant retry_at = kNever;
  std::set<Uuid> failed;
  while (true) {
    const bool running = co_await changes_.wait(retry_at);
    if (!running) {
      co_return;
    }
    changes_.nodes = false;
    std::set<Uuid> topics = std::exchange(changes_.topics, {});
    if (context_.now() >= retry_at) {
      retry_at = kNever;
      topics.merge(std::exchange(failed, {}));
    }
    for (const Uuid id : topics) {
      if (failed.contains(id) || context_.mirror.is_stopping()) {
        continue;
      }
      const Result<void> outcome = co_await attend_to(id);
      if (!outcome) {
        failed.insert(id);
        retry_at = std::min(retry_at, context_.now() + kProvisioningPause);
        complain(outcome.error());
      }
    }
  }
}

void Quartermaster::complain(const Error& error) {
  if (error.code != ErrorCode::kConflict && error.code != ErrorCode::kUnavailable &&
      std::exchange(last_complaint_, error.message) != error.message) {
    context_.home().logger.error("cannot make or remove replicas for now: {}", error.message);
  }
}

Task<Result<void>> Quartermaster::attend_to(Uuid id) {
  if (context_.mirror.tombstones().contains(id)) {
    co_return co_await clear_away(id);
  }
  const NodeId self = context_.self();
  Indexes unwanted = select(id, [&](PartitionId, const PartitionState& state, bool is_held) {
    return is_held && !contains(state.replicas, self);
  });
  MR_CO_TRY(co_await drop(id, std::move(unwanted), Files::kRemove));

  // Only once another replica leads: until then a repair of this one may be all there is.
  Indexes damaged =
      select(id, [&](PartitionId partition, const PartitionState& state, bool is_held) {
        const auto concern = holdings_.concerns.find(partition);
        return is_held && concern != holdings_.concerns.end() &&
               concern->second.kind == Concern::Kind::kDamaged && contains(state.offline, self) &&
               state.leader != kNoNode;
      });
  MR_CO_TRY(co_await drop(id, std::move(damaged), Files::kSetAside));

  Indexes missing = select(id, [&](PartitionId, const PartitionState& state, bool is_held) {
    return !is_held && contains(state.replicas, self);
  });
  co_return co_await add(id, std::move(missing));
}

Task<Result<void>> Quartermaster::clear_away(Uuid id) {
  Indexes held = all_held(id);
  MR_CO_TRY(co_await drop(id, std::move(held), Files::kRemove));
  std::erase_if(holdings_.concerns, [id](const auto& entry) { return entry.first.topic == id; });

  const auto found = context_.mirror.tombstones().find(id);
  if (found == context_.mirror.tombstones().end()) {
    co_return Result<void>{};
  }
  Versioned<Tombstone> tombstone = found->second;
  if (std::erase(tombstone.record.nodes, context_.self()) == 0) {
    co_return Result<void>{};
  }
  const MetadataChange change{.key = key_under(kTombstonesKey, id.text()),
                              .value = encode_record(tombstone.record),
                              .expected_version = tombstone.version};
  co_return co_await commit_one(context_.membership, change);
}

// Its folders are in the way. The mirror may not have its tombstone yet.
Task<Result<void>> Quartermaster::evict_namesake(Uuid id) {
  const std::string& name = context_.mirror.find(id)->name;
  const auto namesake = std::ranges::find_if(holdings_.topics, [&](const auto& entry) {
    return entry.first != id && entry.second.name == name;
  });
  if (namesake == holdings_.topics.end()) {
    co_return Result<void>{};
  }
  const Uuid earlier = namesake->first;
  const std::string key = key_under(kTombstonesKey, earlier.text());
  const auto tombstone = co_await get_if_present(context_.membership, key);
  MR_CO_TRY(tombstone);
  Indexes held = all_held(earlier);
  const Files files = *tombstone ? Files::kRemove : Files::kSetAside;
  co_return co_await drop(earlier, std::move(held), files);
}

Task<Result<void>> Quartermaster::add(Uuid id, Indexes indexes) {
  if (indexes.empty()) {
    co_return Result<void>{};
  }
  const std::string name = context_.mirror.find(id)->name;
  MR_CO_TRY(co_await evict_namesake(id));

  // A log keeps every record until it is given its topic's settings.
  TopicRecord record{
      .name = name, .id = id, .leader_epoch = kNoEpoch, .overrides = keeping_every_record()};
  Topic topic{.name = name,
              .id = id,
              .settings = context_.settings.overridden_by(record.overrides).value()};
  if (const auto held = holdings_.topics.find(id); held != holdings_.topics.end()) {
    topic = held->second;
    auto stored = co_await store_.get_live(name);
    MR_CO_TRY(stored);
    record = std::move(*stored);
  }
  const Result<void> outcome = co_await provisioner_.add(record, topic, indexes);
  if (outcome) {
    holdings_.topics[id] = std::move(topic);
  }
  for (const PartitionIndex index : indexes) {
    const Versioned<PartitionState>* const state = context_.mirror.find(PartitionId{id, index});
    if (!outcome) {
      holdings_.concerns[{id, index}] = {Concern::Kind::kOffline};
    } else if (holdings_.concerns.contains({id, index}) ||
               (state != nullptr && contains(state->record.offline, context_.self()))) {
      holdings_.concerns[{id, index}] = {Concern::Kind::kDoubtful};
    }
    holdings_.heed_trouble({id, index});
  }
  context_.mirror.touch(id);
  co_return outcome;
}

// They count as damaged before anything is awaited, so that none is posted again if the cluster
// gives it back meanwhile.
Task<Result<void>> Quartermaster::drop(Uuid id, Indexes indexes, Files files) {
  if (indexes.empty()) {
    co_return Result<void>{};
  }
  Topic& held = holdings_.topics.at(id);
  const Topic before = held;
  for (const PartitionIndex index : indexes) {
    holdings_.concerns[{id, index}] = {Concern::Kind::kDamaged};
  }
  context_.mirror.touch(id);
  co_await publisher_.flush();

  const auto record = co_await store_.get_live(before.name);
  MR_CO_TRY(record);
  MR_CO_TRY(co_await provisioner_.drop(*record, before, indexes, files));
  std::vector<std::string> names;
  for (const PartitionIndex index : indexes) {
    held.partitions[index.value] = {};
    holdings_.concerns[{id, index}] = {files == Files::kRemove ? Concern::Kind::kDoubtful
                                                               : Concern::Kind::kOffline};
    names.push_back(partition_name(held.name, index));
  }
  if (std::ranges::none_of(held.partitions, &PartitionRef::is_local)) {
    holdings_.topics.erase(id);
  }
  context_.mirror.touch(id);
  if (files == Files::kRemove) {
    context_.home().logger.info("removed the replicas of {}", some_of(names));
  } else {
    context_.home().logger.warn(
        "what was left of {} is now in folders that end in -stray, and the records are fetched "
        "again",
        some_of(names));
  }
  co_return Result<void>{};
}

template <class Predicate>
Quartermaster::Indexes Quartermaster::select(Uuid id, Predicate matches) const {
  Indexes indexes;
  const TopicImage* const topic = context_.mirror.find(id);
  for (PartitionIndex index{0}; topic != nullptr && index.value < std::ssize(topic->states);
       ++index.value) {
    const auto& state = topic->states[index.value];
    if (state && matches({id, index}, state->record, holdings_.find({id, index}).is_local())) {
      indexes.push_back(index);
    }
  }
  return indexes;
}

Quartermaster::Indexes Quartermaster::all_held(Uuid id) const {
  Indexes indexes;
  const auto held = holdings_.topics.find(id);
  for (PartitionIndex index{0}; held != holdings_.topics.end() && held->second.has(index);
       ++index.value) {
    if (held->second.partitions[index.value].is_local()) {
      indexes.push_back(index);
    }
  }
  return indexes;
}

}  // namespace millrace
