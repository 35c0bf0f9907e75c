#include "library/positions.h"

namespace millrace::library {
namespace {

/// For a new offsets topic to get leaders, or a new leader to load its groups.
constexpr std::chrono::seconds kCoordinatorPatience{5};
constexpr std::chrono::milliseconds kCoordinatorCheckInterval{5};

Task<KafkaError> succeed() {
  co_return KafkaError::kNone;
}

Task<KafkaError> look_up(Coordinator& coordinator, std::string_view reader,
                         const TopicPartition& place, int64_t& offset) {
  const Group* const group = coordinator.find(reader);
  if (group != nullptr && coordinator.witness().is_torn_over(*group)) {
    co_return KafkaError::kCoordinatorLoadInProgress;
  }
  const CommittedOffset* const stored = group != nullptr ? group->find(place) : nullptr;
  if (stored != nullptr && coordinator.witness().applies(place.topic, stored->topic_id)) {
    offset = std::max<int64_t>(stored->offset, MILLRACE_START);
  }
  co_return KafkaError::kNone;
}

}  // namespace

Task<Outcome> Positions::store(std::string reader, PartitionId id, Offset offset) {
  const Outcome ready = co_await await_coordinator(reader);
  if (!ready) {
    co_return ready;
  }
  const Result<const Topic*> topic = topic_of(home_.port.catalog(), id);
  MR_CO_TRY(topic);
  const TopicPartition place{(*topic)->name, id.index.value};
  OffsetToCommit commit{
      place,
      {.offset = offset.value, .committed = home_.shard.clock.wall_time(), .topic_id = id.topic}};
  const Coordinators::Work change = [&](Coordinator& coordinator) {
    return offset == kNoOffset ? coordinator.delete_offsets(reader, {place})
                               : coordinator.commit(reader, {}, {&commit, 1});
  };
  const KafkaError error = co_await coordinators_.visit(home_.shard.id, reader, change);
  co_return outcome_of_change(outcome_of(error, reader));
}

Task<Outcome> Positions::load(std::string reader, PartitionId id) {
  const Outcome ready = co_await await_coordinator(reader);
  if (!ready) {
    co_return ready;
  }
  const Result<const Topic*> topic = topic_of(home_.port.catalog(), id);
  MR_CO_TRY(topic);
  const TopicPartition place{(*topic)->name, id.index.value};
  int64_t offset = MILLRACE_START;
  const Coordinators::Work look = [&](Coordinator& coordinator) {
    return look_up(coordinator, reader, place, offset);
  };
  const KafkaError error = co_await coordinators_.visit(home_.shard.id, reader, look);
  Outcome outcome = outcome_of(error, reader);
  outcome.offset = offset;
  co_return outcome;
}

Task<Outcome> Positions::await_coordinator(const std::string& reader) {
  const Instant deadline = home_.shard.clock.now() + kCoordinatorPatience;
  const Semaphore::Permit turn = co_await turn_.acquire();
  MR_CO_TRY(co_await coordinators_.prepare(home_.shard.id));
  const Coordinators::Work probe = [](Coordinator&) { return succeed(); };
  while (home_.port.catalog().clustered) {  // Alone, a visit itself waits for the load.
    const KafkaError error = co_await coordinators_.visit(home_.shard.id, reader, probe);
    const NodeId keeper = coordinator_of(home_.port.catalog(), reader);
    const bool is_elsewhere = keeper != kNoNode && keeper != home_.port.catalog().node_id;
    if (error == KafkaError::kNone || is_elsewhere || home_.shard.clock.now() >= deadline) {
      co_return outcome_of(error, reader);
    }
    co_await home_.shard.scheduler.sleep_for(kCoordinatorCheckInterval);
  }
  co_return Outcome();
}

Outcome Positions::outcome_of(KafkaError error, const std::string& reader) const {
  const NodeId keeper = coordinator_of(home_.port.catalog(), reader);
  Outcome outcome;
  switch (error) {
    case KafkaError::kNone:
    case KafkaError::kGroupIdNotFound:  // So there is no position to remove.
      break;
    case KafkaError::kUnknownMemberId:
    case KafkaError::kIllegalGeneration:
    case KafkaError::kRebalanceInProgress:
      outcome = {MILLRACE_BUSY, "a Kafka consumer group of that name has members"};
      break;
    case KafkaError::kGroupMaxSizeReached:
    case KafkaError::kInvalidCommitOffsetSize:
      outcome = {MILLRACE_OVERLOADED,
                 "the memory for positions is full; remove some, or give the engine more memory"};
      break;
    default:
      if (keeper != kNoNode && keeper != home_.port.catalog().node_id) {
        outcome = {MILLRACE_NOT_LEADER,
                   fmt::format("node {} keeps this reader's positions", keeper.value)};
      } else {
        outcome = {MILLRACE_UNAVAILABLE,
                   fmt::format("this reader's positions are out of reach at present ({})",
                               protocol::error_name(error))};
      }
  }
  outcome.node = keeper.value;
  return outcome;
}

}  // namespace millrace::library
