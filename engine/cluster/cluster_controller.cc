#include "engine/cluster/cluster_controller.h"

#include <chrono>
#include <string>
#include <utility>

#include "core/runtime/fan_out.h"
#include "engine/some_of.h"
#include "storage/recovery/partition_directory.h"

namespace millrace {

namespace {

constexpr size_t kRemovalsInFlight = 256;
constexpr size_t kPartitionsReviewedPerTurn = 1024;

}  // namespace

Task<> ClusterController::run() {
  const Mirror& mirror = context_.mirror;
  const Settings& settings = context_.settings;
  const std::chrono::seconds interval(settings.number(Setting::kLeaderRebalanceIntervalSeconds));
  Instant rebalance_at = kNever;
  changes_.nodes = true;
  while (true) {
    const bool running = co_await changes_.wait(rebalance_at);
    if (!running) {
      co_return;
    }
    const bool rebalances = context_.now() >= rebalance_at;
    const bool everything = std::exchange(changes_.nodes, false) || rebalances;
    std::set<Uuid> topics = std::exchange(changes_.topics, {});
    if (!mirror.holds_the_claim()) {
      rebalance_at = kNever;
      if (mirror.controller().node == kNoNode) {
        // Only the mirror tells who has won.
        [[maybe_unused]] const Result<void> outcome = co_await campaign();
        changes_.nodes = true;
        co_await changes_.retry_soon(std::move(topics));
      }
      continue;
    }

    if (std::exchange(epoch_, mirror.controller().epoch) != mirror.controller().epoch) {
      context_.home().logger.info("this node is the controller, in epoch {}", epoch_);
    }
    if ((rebalances || rebalance_at == kNever) && settings.flag(Setting::kAutoLeaderRebalance)) {
      rebalance_at = context_.now() + interval;
    }
    if (everything) {
      topics = mirror.topic_ids();
    }
    std::set<Uuid> failed = co_await review(std::move(topics), rebalances);
    if (!failed.empty()) {
      co_await changes_.retry_soon(std::move(failed));
    }
  }
}

Task<Result<void>> ClusterController::campaign() {
  const std::string epoch_key(kControllerEpochKey);
  const auto bump = co_await prepare_bump(context_.membership, epoch_key);
  MR_CO_TRY(bump);
  const ControllerClaim claim{.node = context_.self(), .epoch = bump->next_version()};
  std::vector changes{bump->change, MetadataChange{.key = std::string(kControllerKey),
                                                   .value = encode_record(claim),
                                                   .kind = MetadataChange::Kind::kEphemeral}};
  co_return co_await context_.membership.commit(std::move(changes));
}

Task<std::set<Uuid>> ClusterController::review(std::set<Uuid> topics, bool prefers_first) {
  const Mirror& mirror = context_.mirror;
  Round round;
  size_t reviewed = 0;
  for (const Uuid id : topics) {
    if (const TopicImage* const topic = mirror.find(id);
        topic != nullptr && !mirror.tombstones().contains(id)) {
      review_topic(*topic, prefers_first, round);
      reviewed += topic->states.size();
    }
    if (reviewed >= kPartitionsReviewedPerTurn) {
      reviewed = 0;
      co_await context_.home().scheduler.yield();
    }
  }
  const std::optional guard = fence();
  std::set<Uuid> failed = co_await write_states(context_, round.writes, guard);
  report(round);

  for (const Uuid id : topics) {
    if (const auto found = mirror.tombstones().find(id); found != mirror.tombstones().end()) {
      const Result<void> buried = co_await bury(id, found->second);
      if (!buried) {
        failed.insert(id);
      }
    }
  }
  co_return failed;
}

void ClusterController::review_topic(const TopicImage& topic, bool prefers_first,
                                     Round& round) const {
  const Circumstances circumstances{
      .nodes = context_.mirror.nodes(),
      .in_sync_min = static_cast<uint32_t>(topic.settings.number(Setting::kMinInsyncReplicas)),
      .unclean_allowed = topic.settings.flag(Setting::kUncleanLeaderElection),
      .prefers_first = prefers_first};
  for (PartitionIndex index{0}; index.value < std::ssize(topic.states); ++index.value) {
    const std::optional<Versioned<PartitionState>>& before = topic.states[index.value];
    StateWrite write{.partition = {topic.entry.id, index},
                     .state = before ? before->record
                                     : first_state(topic.entry, index, circumstances.in_sync_min)};
    const LeaderEpoch epoch = write.state.epoch;
    const Succession succession = reconcile(write.state, circumstances);
    if (before && write.state == before->record) {
      continue;
    }
    if (before) {
      write.version = before->version;
    }
    if (write.state.epoch != epoch && write.state.leader != kNoNode) {
      write.alive.emplace(write.state.leader, write.state.leader_life);
    }
    round.changes_leader.push_back(before && write.state.epoch != epoch);
    round.successions.push_back(succession);
    round.writes.push_back(std::move(write));
  }
}

void ClusterController::report(const Round& round) const {
  const Logger& logger = context_.home().logger;
  std::vector<std::string> elected;
  std::vector<std::string> leaderless;
  std::vector<std::string> doubtful;
  std::vector<std::string> unclean;
  for (size_t index = 0; index < round.writes.size(); ++index) {
    const StateWrite& write = round.writes[index];
    const TopicImage* const topic = context_.mirror.find(write.partition.topic);
    if (write.outcome && round.changes_leader[index] && topic != nullptr) {
      const Succession succession = round.successions[index];
      (write.state.leader == kNoNode             ? leaderless
       : succession == Succession::kUnclean      ? unclean
       : succession == Succession::kBestSurvivor ? doubtful
                                                 : elected)
          .push_back(partition_name(topic->name, write.partition.index));
    }
  }
  if (!elected.empty()) {
    logger.info("elected new leaders for {}", some_of(elected));
  }
  if (!leaderless.empty()) {
    logger.warn(
        "no replica that holds every committed record is running, so these have no leader "
        "until one is: {}",
        some_of(leaderless));
  }
  if (!doubtful.empty()) {
    logger.error(
        "these may have lost acknowledged records, since every replica that held them all "
        "has come back in doubt; the furthest of those now leads: {}",
        some_of(doubtful));
  }
  if (!unclean.empty()) {
    logger.error(
        "an unclean election has given these a leader that can lack acknowledged records: "
        "{}",
        some_of(unclean));
  }
}

Task<Result<void>> ClusterController::bury(Uuid topic, Versioned<Tombstone> tombstone) {
  const int32_t count = std::exchange(tombstone.record.states_left, 0);
  if (count == 0 && !tombstone.record.nodes.empty()) {
    co_return Result<void>{};
  }
  FanOut removals(context_.home().scheduler);
  for (PartitionIndex index{0}; index.value < count; ++index.value) {
    removals.spawn(remove_state({topic, index}));
    co_await removals.below(kRemovalsInFlight);
  }
  MR_CO_TRY(co_await removals.finish());

  std::vector changes{fence(), MetadataChange{.key = key_under(kTombstonesKey, topic.text()),
                                              .expected_version = tombstone.version}};
  if (!tombstone.record.nodes.empty()) {
    changes.back().value = encode_record(tombstone.record);
  }
  co_return co_await context_.membership.commit(std::move(changes));
}

Task<Result<void>> ClusterController::remove_state(PartitionId partition) {
  const std::string key = state_key(partition);
  const auto entry = co_await get_if_present(context_.membership, key);
  MR_CO_TRY(entry);
  if (!*entry) {
    co_return Result<void>{};
  }
  std::vector changes{fence(), MetadataChange{.key = key, .expected_version = (*entry)->version}};
  co_return co_await context_.membership.commit(std::move(changes));
}

}  // namespace millrace
