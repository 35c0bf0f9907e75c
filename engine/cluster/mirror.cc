#include "engine/cluster/mirror.h"

#include <chrono>
#include <utility>

#include "core/runtime/fan_out.h"
#include "engine/start/stored_topics.h"

namespace millrace {

namespace {

constexpr size_t kReadsInFlight = 256;
constexpr Duration kMirrorPause = std::chrono::milliseconds(50);

PartitionId partition_named(std::string_view name) {
  const size_t dot = name.find('.');
  return {Uuid::parse(name.substr(0, dot)).value_or(Uuid{}), {number_in(name.substr(dot + 1))}};
}

}  // namespace

Mirror::Changes::Changes(Mirror& mirror) : mirror_(mirror) {
  mirror.watchers_.push_back(this);
}

// What one commit has changed arrives key by key, and is best seen whole.
Task<bool> Mirror::Changes::wait(Instant deadline) {
  while (!mirror_.stopping_) {
    const bool is_ready = mirror_.loaded_ && !mirror_.reading_;
    if (is_ready && (nodes || !topics.empty() || mirror_.shard_.clock.now() >= deadline)) {
      co_return true;
    }
    const Instant until = is_ready ? deadline : kNever;
    co_await mirror_.changed_.wait_until(until);
  }
  co_return false;
}

Task<> Mirror::Changes::retry_soon(std::set<Uuid> again) {
  topics.merge(again);
  co_await mirror_.shard_.scheduler.sleep_for(kMirrorPause);
}

Mirror::Mirror(ShardContext& shard, const Settings& settings)
    : shard_(shard), settings_(settings), changed_(shard.scheduler) {}

Task<> Mirror::follow(ClusterSession& session) {
  want_everything();
  while (true) {
    reading_ = true;
    const Result<void> refreshed = co_await refresh(session);
    reading_ = false;
    loaded_ = loaded_ || refreshed;
    changed_.notify();
    if (refreshed.failed_with(ErrorCode::kClosed)) {
      break;
    }
    // With nothing runnable in between, the watchers would never see the mirror at rest.
    const Duration pause = refreshed ? Duration{0} : kMirrorPause;
    co_await shard_.scheduler.sleep_for(pause);
    if (!refreshed) {
      want_everything();
      continue;
    }
    const auto hints = co_await session.hints();
    if (!hints) {
      break;
    }
    keys_due_.insert(hints->keys.begin(), hints->keys.end());
    parents_due_.insert(hints->parents.begin(), hints->parents.end());
    if (hints->everything) {
      want_everything();
    }
  }
  loaded_ = claim_is_ours_ = false;
}

void Mirror::stop() {
  stopping_ = true;
  changed_.notify();
}

std::set<Uuid> Mirror::topic_ids() const {
  std::set<Uuid> ids;
  for (const auto& [id, topic] : topics_) {
    ids.insert(id);
  }
  for (const auto& [id, tombstone] : tombstones_) {
    ids.insert(id);
  }
  return ids;
}

const TopicImage* Mirror::find(Uuid id) const {
  const auto found = topics_.find(id);
  return found == topics_.end() ? nullptr : &found->second;
}

const Versioned<PartitionState>* Mirror::find(PartitionId id) const {
  const TopicImage* const topic = find(id.topic);
  const auto index = static_cast<size_t>(id.index.value);
  return topic != nullptr && index < topic->states.size() && topic->states[index]
             ? &*topic->states[index]
             : nullptr;
}

void Mirror::note(PartitionId id, Versioned<PartitionState> state) {
  const auto topic = topics_.find(id.topic);
  if (topic == topics_.end()) {
    return;
  }
  auto& held = topic->second.states.at(id.index.value);
  if (!held || held->version < state.version) {
    held = std::move(state);
    touch(id.topic);
  }
}

void Mirror::touch(Uuid topic) {
  for (Changes* const watcher : watchers_) {
    watcher->topics.insert(topic);
  }
  changed_.notify();
}

void Mirror::touch_nodes() {
  for (Changes* const watcher : watchers_) {
    watcher->nodes = true;
  }
}

void Mirror::want_everything() {
  parents_due_ = {std::string(kNodesKey), std::string(kTopicsKey), std::string(kTombstonesKey),
                  std::string(kUsersKey)};
  keys_due_ = keys_held_;
  keys_due_.emplace(kControllerKey);
  for (const auto& [id, topic] : topics_) {
    for (PartitionIndex index{0}; index.value < std::ssize(topic.states); ++index.value) {
      keys_due_.insert(state_key({id, index}));
    }
  }
}

// Each read arms its watch again. A parent leads to keys, and a topic to its partitions' states.
Task<Result<void>> Mirror::refresh(ClusterSession& session) {
  while (!parents_due_.empty() || !keys_due_.empty()) {
    const bool lists = !parents_due_.empty();
    const std::set<std::string> due = std::exchange(lists ? parents_due_ : keys_due_, {});
    FanOut reads(shard_.scheduler);
    for (const std::string& key : due) {
      reads.spawn(lists ? read_names(session, key) : read_key(session, key));
      co_await reads.below(kReadsInFlight);
    }
    MR_CO_TRY(co_await reads.finish());
  }
  co_return Result<void>{};
}

Task<Result<void>> Mirror::read_names(ClusterSession& session, std::string parent) {
  const auto names = co_await session.watch_names(parent);
  MR_CO_TRY(names);
  for (const std::string& name : *names) {
    if (std::string key = key_under(parent, name); keys_held_.insert(key).second) {
      keys_due_.insert(std::move(key));
    }
  }
  co_return Result<void>{};
}

Task<Result<void>> Mirror::read_key(ClusterSession& session, std::string key) {
  const std::string_view state = name_under(kStatesKey, key);
  if (!state.empty() && find(partition_named(state).topic) == nullptr) {
    co_return Result<void>{};  // Its watch would stay for the rest of the session.
  }
  const auto entry = co_await session.watch(key);
  if (!entry && entry.error().code != ErrorCode::kNotFound) {
    co_return entry.error();
  }
  if (!entry) {
    keys_held_.erase(key);
  } else if (state.empty()) {
    keys_held_.insert(key);
  }
  if (const Result<void> taken = take_in(key, entry ? &*entry : nullptr); !taken) {
    shard_.logger.error("cannot use {} in ZooKeeper: {}", key, taken.error().message);
  }
  co_return Result<void>{};
}

Result<void> Mirror::take_in(std::string_view key, const MetadataEntry* entry) {
  if (const std::string_view name = name_under(kNodesKey, key); !name.empty()) {
    return take_node(name, entry);
  }
  if (const std::string_view name = name_under(kTopicsKey, key); !name.empty()) {
    return take_topic(std::string(name), entry);
  }
  if (const std::string_view name = name_under(kTombstonesKey, key); !name.empty()) {
    return take_tombstone(name, entry);
  }
  if (!name_under(kUsersKey, key).empty()) {
    return take_user(std::string(key), entry);
  }
  if (key == kControllerKey) {
    return take_claim(entry);
  }
  if (entry != nullptr) {
    auto state = decode_record<PartitionState>(entry->value);
    MR_TRY(state);
    note(partition_named(name_under(kStatesKey, key)), {std::move(*state), entry->version});
  }
  return {};
}

Result<void> Mirror::take_node(std::string_view name, const MetadataEntry* entry) {
  const NodeId id{number_in(name)};
  touch_nodes();
  nodes_.erase(id);
  if (entry != nullptr) {
    auto registration = decode_record<Registration>(entry->value);
    MR_TRY(registration);
    nodes_.emplace(id, std::move(*registration));
  }
  return {};
}

Result<void> Mirror::take_claim(const MetadataEntry* entry) {
  const auto claim =
      entry == nullptr ? ControllerClaim{} : decode_record<ControllerClaim>(entry->value);
  MR_TRY(claim);
  controller_ = *claim;
  claim_is_ours_ = entry != nullptr && entry->ours;
  touch_nodes();
  return {};
}

Result<void> Mirror::take_topic(const std::string& name, const MetadataEntry* entry) {
  auto record = entry == nullptr ? TopicEntry{} : decode_record<TopicEntry>(entry->value);
  MR_TRY(record);
  if (const auto known = topic_ids_.find(name);
      known != topic_ids_.end() && known->second != record->id) {
    touch(known->second);
    topics_.erase(known->second);
    topic_ids_.erase(known);
  }
  if (entry == nullptr) {
    return {};
  }
  MR_TRY(check_topic_name(name));
  auto settings = stored_settings(shard_.logger, settings_, name, record->overrides);
  MR_TRY(settings);

  const Uuid id = topic_ids_[name] = record->id;
  TopicImage& topic = topics_[id];
  topic.name = name;
  topic.settings = std::move(*settings);
  topic.entry = std::move(*record);
  while (topic.states.size() < topic.entry.assignment.size()) {
    keys_due_.insert(state_key({id, {static_cast<int32_t>(topic.states.size())}}));
    topic.states.emplace_back();
  }
  touch(id);
  return {};
}

Result<void> Mirror::take_user(const std::string& key, const MetadataEntry* entry) {
  users_.erase(key);
  if (entry != nullptr) {
    auto user = decode_record<User>(entry->value);
    MR_TRY(user);
    users_.emplace(key, std::move(*user));
  }
  return {};
}

Result<void> Mirror::take_tombstone(std::string_view name, const MetadataEntry* entry) {
  const Uuid id = Uuid::parse(name).value_or(Uuid{});
  tombstones_.erase(id);
  if (entry != nullptr) {
    auto tombstone = decode_record<Tombstone>(entry->value);
    MR_TRY(tombstone);
    tombstones_[id] = {std::move(*tombstone), entry->version};
    touch(id);
  }
  return {};
}

}  // namespace millrace
