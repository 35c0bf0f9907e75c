#include "broker/group/coordinator.h"

#include <algorithm>

namespace millrace {
namespace {

constexpr std::chrono::seconds kCoordinatorComplaintInterval{10};

std::vector<GroupRecord> removals(const std::string& group, std::vector<TopicPartition> places) {
  std::vector<GroupRecord> records;
  records.reserve(places.size() + 1);
  for (TopicPartition& place : places) {
    records.push_back({group, OffsetRecord{.place = std::move(place)}});
  }
  return records;
}

/// All of them if `topic` is empty.
std::vector<TopicPartition> places_of(const Group& group, std::string_view topic = {}) {
  std::vector<TopicPartition> places;
  for (const auto& [place, offset] : group.offsets) {
    if (topic.empty() || place.topic == topic) {
      places.push_back(place);
    }
  }
  return places;
}

}  // namespace

Coordinator::Coordinator(ShardContext& shard, Port& port, const Settings& settings,
                         PartitionIndex index)
    : shard_(shard),
      port_(port),
      index_(index),
      rules_{.initial_delay =
                 std::chrono::milliseconds(settings.number(Setting::kGroupInitialRebalanceDelayMs)),
             .members_max = static_cast<size_t>(settings.number(Setting::kGroupMaxSize)),
             .bytes_max = OffsetsLog::kWriteBytesMax / 2},
      retention_ms_(settings.number(Setting::kOffsetsRetentionMinutes) * 60'000),
      expiry_interval_(
          std::chrono::milliseconds(settings.number(Setting::kOffsetsRetentionCheckIntervalMs))),
      log_(shard, port, index),
      loading_(shard.scheduler, 1),
      tick_changed_(shard.scheduler),
      tasks_(shard.scheduler) {}

Task<KafkaError> Coordinator::ready() {
  const Semaphore::Permit turn = co_await loading_.acquire();
  if (!loaded_ && !stopping_ && shard_.scheduler.now() >= next_complaint_) {
    const OffsetsLog::Apply restore = [this](GroupRecord record) {
      if (const auto* const state = std::get_if<StateRecord>(&record.change)) {
        Group& group = groups_.try_emplace(record.group, rules_).first->second;
        group.membership = Membership(rules_, state->value.value_or(GroupState{}));
      }
      apply(std::move(record));
    };
    const auto replayed = co_await log_.replay(restore);
    std::erase_if(groups_, [&](const Entry& entry) {
      return !replayed ||
             (entry.second.offsets.empty() && entry.second.membership.protocol_type().empty());
    });
    loaded_ = replayed.has_value();
    if (loaded_) {
      for (Entry& entry : groups_) {
        entry.second.membership.renew_all(shard_.scheduler.now());
      }
      next_tick_ = Instant::min();
      tasks_.spawn(keep_time());
    } else {
      next_complaint_ = shard_.scheduler.now() + kCoordinatorComplaintInterval;
      shard_.logger.error("the groups in {}-{} are unavailable: {}", kOffsetsTopic, index_.value,
                          replayed.error().message);
    }
  }
  co_return loaded_ && !stopping_ ? KafkaError::kNone : KafkaError::kCoordinatorNotAvailable;
}

Task<> Coordinator::stop() {
  stopping_ = true;
  const Semaphore::Permit turn = co_await loading_.acquire();
  for (Entry& entry : groups_) {
    entry.second.membership.dismiss(KafkaError::kNotCoordinator);
    GroupEffects effects = entry.second.membership.take_effects();
    deliver(effects);
  }
  tick_changed_.notify();
  co_await tasks_.drain();
}

const Group* Coordinator::find(std::string_view id) const {
  const auto found = groups_.find(id);
  return found == groups_.end() ? nullptr : &found->second;
}

Coordinator::Entry* Coordinator::entry_of(std::string_view id, bool make) {
  auto found = groups_.find(id);
  if (found == groups_.end() && make && groups_.size() < kGroupsMax) {
    found = groups_.try_emplace(std::string(id), rules_).first;
  }
  return found == groups_.end() ? nullptr : &*found;
}

Task<GroupAnswer> Coordinator::join(std::string_view id, JoinAsk ask) {
  const bool is_new = ask.member.id.empty();
  Entry* const entry = entry_of(id, is_new);
  if (entry == nullptr) {
    co_return GroupAnswer{
        .error = is_new ? KafkaError::kGroupMaxSizeReached : KafkaError::kUnknownMemberId,
        .member_id = ask.member.id};
  }
  constexpr size_t kNameBytesKept = 200;
  ask.fresh_id = fmt::format(
      "{}-{}", ask.member.instance_id.value_or(ask.member.client_id).substr(0, kNameBytesKept),
      Uuid::generate(shard_.random).text());
  const Ticket ticket{++last_ticket_.value};
  entry->second.membership.join(ticket, std::move(ask), shard_.scheduler.now());
  co_return co_await await_answer(*entry, ticket);
}

Task<GroupAnswer> Coordinator::sync(std::string_view id, const SyncAsk& ask) {
  Entry* const entry = entry_of(id, false);
  if (entry == nullptr) {
    co_return GroupAnswer{.error = KafkaError::kUnknownMemberId};
  }
  const Ticket ticket{++last_ticket_.value};
  entry->second.membership.sync(ticket, ask, shard_.scheduler.now());
  co_return co_await await_answer(*entry, ticket);
}

KafkaError Coordinator::heartbeat(std::string_view id, const MemberClaim& claim) {
  Entry* const entry = entry_of(id, false);
  return entry == nullptr ? KafkaError::kUnknownMemberId
                          : entry->second.membership.heartbeat(claim, shard_.scheduler.now());
}

KafkaError Coordinator::leave(std::string_view id, const MemberClaim& claim) {
  Entry* const entry = entry_of(id, false);
  if (entry == nullptr) {
    return KafkaError::kUnknownMemberId;
  }
  const KafkaError error = entry->second.membership.leave(claim, shard_.scheduler.now());
  carry_out(*entry);
  return error;
}

KafkaError Coordinator::admit_commit(std::string_view id, const MemberClaim& claim) {
  Entry* const entry = entry_of(id, claim.generation < 0);
  if (entry == nullptr) {
    return claim.generation < 0 ? KafkaError::kGroupMaxSizeReached : KafkaError::kIllegalGeneration;
  }
  return entry->second.membership.admit_commit(claim, shard_.scheduler.now());
}

Task<KafkaError> Coordinator::store_offsets(std::string_view id,
                                            std::vector<OffsetRecord> offsets) {
  Entry& entry = *entry_of(id, false);
  std::vector<GroupRecord> records;
  records.reserve(offsets.size());
  for (OffsetRecord& offset : offsets) {
    records.push_back({entry.first, std::move(offset)});
  }
  const KafkaError error = co_await store(entry, std::move(records));
  drop_if_void(entry);
  co_return error;
}

Task<KafkaError> Coordinator::delete_group(std::string_view id) {
  Entry* const entry = entry_of(id, false);
  if (entry == nullptr || entry->second.membership.phase() != Membership::Phase::kEmpty) {
    co_return entry == nullptr ? KafkaError::kGroupIdNotFound : KafkaError::kNonEmptyGroup;
  }
  std::vector<TopicPartition> places = places_of(entry->second);
  co_return co_await erase(*entry, std::move(places), true);
}

Task<KafkaError> Coordinator::forget_topic(std::string_view topic) {
  const Gate::Hold hold(tasks_);
  co_await log_.drain();  // Commits in flight may name the topic too.
  Gate erasures(shard_.scheduler);
  for (Entry& entry : groups_) {
    if (std::vector<TopicPartition> places = places_of(entry.second, topic); !places.empty()) {
      erasures.spawn(erase_unasked(entry, std::move(places), false));
    }
  }
  co_await erasures.drain();
  co_return KafkaError::kNone;
}

Task<KafkaError> Coordinator::erase(Entry& entry, std::vector<TopicPartition> places,
                                    bool group_too) {
  std::vector<GroupRecord> records = removals(entry.first, std::move(places));
  if (group_too) {
    records.push_back({entry.first, StateRecord{}});
  }
  const KafkaError error = co_await store(entry, std::move(records));
  // Somebody may have joined meanwhile.
  if (group_too && error == KafkaError::kNone && entry.second.membership.is_deserted()) {
    entry.second.membership = Membership(rules_);
  }
  drop_if_void(entry);
  co_return error;
}

// If it fails, the next check for expiry tries again.
Task<> Coordinator::erase_unasked(Entry& entry, std::vector<TopicPartition> places,
                                  bool group_too) {
  co_await erase(entry, std::move(places), group_too);
}

// It always suspends if there are records, so a caller may be walking the groups.
Task<KafkaError> Coordinator::store(Entry& entry, std::vector<GroupRecord> records) {
  if (records.empty()) {
    co_return KafkaError::kNone;
  }
  const Gate::Hold hold(tasks_);
  ++entry.second.writes_in_flight;
  const auto written = co_await log_.write(records);
  --entry.second.writes_in_flight;
  if (!written) {
    co_return written.error().code == ErrorCode::kTooLarge ? KafkaError::kInvalidCommitOffsetSize
                                                           : KafkaError::kCoordinatorNotAvailable;
  }
  for (GroupRecord& record : records) {
    apply(std::move(record));
  }
  co_return KafkaError::kNone;
}

void Coordinator::apply(GroupRecord record) {
  Group& group = groups_.try_emplace(std::move(record.group), rules_).first->second;
  if (const auto* const state = std::get_if<StateRecord>(&record.change)) {
    group.stored_at = state->value ? state->value->since : kNoTimestamp;
  } else if (auto& offset = std::get<OffsetRecord>(record.change); offset.value) {
    group.offsets.insert_or_assign(std::move(offset.place), std::move(*offset.value));
  } else {
    group.offsets.erase(offset.place);
  }
}

void Coordinator::drop_if_void(Entry& entry) {
  const Group& group = entry.second;
  if (group.writes_in_flight == 0 && group.offsets.empty() && group.membership.is_deserted() &&
      group.membership.protocol_type().empty()) {
    groups_.erase(groups_.find(entry.first));
  }
}

Task<GroupAnswer> Coordinator::await_answer(Entry& entry, Ticket ticket) {
  Waiting waiting{Signal(shard_.scheduler)};
  waiting_[ticket] = &waiting;
  carry_out(entry);
  while (!waiting.answer) {
    co_await waiting.answered.wait();
  }
  co_return std::move(*waiting.answer);
}

// The entry may be gone afterwards.
void Coordinator::carry_out(Entry& entry) {
  Membership& membership = entry.second.membership;
  if (const Instant deadline = membership.next_deadline(); deadline < next_tick_) {
    next_tick_ = deadline;
    tick_changed_.notify();
  }
  GroupEffects effects = membership.take_effects();
  if (effects.store) {
    tasks_.spawn(store_then_answer(entry, std::move(effects)));
  } else {
    deliver(effects);
    drop_if_void(entry);
  }
}

Task<> Coordinator::store_then_answer(Entry& entry, GroupEffects effects) {
  GroupState state = entry.second.membership.state();
  const int32_t generation = state.generation;
  entry.second.stored_at = state.since = shard_.clock.wall_time();
  std::vector<GroupRecord> records;
  records.push_back({entry.first, StateRecord{std::move(state)}});
  const KafkaError error = co_await store(entry, std::move(records));
  if (error != KafkaError::kNone) {
    for (auto& [ticket, answer] : effects.answers) {
      answer = {.error = KafkaError::kCoordinatorNotAvailable};
    }
  }
  deliver(effects);
  entry.second.membership.stored(generation, error == KafkaError::kNone, shard_.scheduler.now());
  carry_out(entry);
}

void Coordinator::deliver(GroupEffects& effects) {
  for (auto& [ticket, answer] : effects.answers) {
    Waiting& waiting = *waiting_.extract(ticket).mapped();
    waiting.answer = std::move(answer);
    waiting.answered.notify();
  }
}

Task<> Coordinator::keep_time() {
  Instant next_expiry = Instant::min();
  while (!stopping_) {
    const Instant now = shard_.scheduler.now();
    if (now >= next_tick_) {
      next_tick_ = kNever;
      for (auto next = groups_.begin(); next != groups_.end();) {
        Entry& entry = *next++;
        entry.second.membership.tick(now);
        carry_out(entry);
      }
    }
    if (now >= next_expiry) {
      next_expiry = now + expiry_interval_;
      expire_offsets();
    }
    const Instant due = std::min(next_tick_, next_expiry);
    co_await tick_changed_.wait_until(due);
  }
}

void Coordinator::expire_offsets() {
  const Timestamp now = shard_.clock.wall_time();
  for (Entry& entry : groups_) {
    const Group& group = entry.second;
    std::vector<TopicPartition> expired =
        group.expired_offsets(port_.catalog(), now, retention_ms_);
    const bool group_too = group.membership.is_deserted() && expired.size() == group.offsets.size();
    if (group.writes_in_flight == 0 && (group_too || !expired.empty())) {
      tasks_.spawn(erase_unasked(entry, std::move(expired), group_too));
    }
  }
}

}  // namespace millrace
