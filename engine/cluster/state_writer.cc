#include "engine/cluster/state_writer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/runtime/gate.h"

namespace millrace {

namespace {

// Within ClusterSession's limits, with the most replicas that a partition can have.
constexpr size_t kStatesPerCommit = 250;
constexpr size_t kStateCommitsInFlight = 4;

Task<> commit_states(ClusterContext& context, std::span<StateWrite> writes,
                     const std::optional<MetadataChange>& guard) {
  std::vector<MetadataChange> changes;
  std::set<std::pair<NodeId, NodeEpoch>> alive;
  for (const StateWrite& write : writes) {
    changes.push_back({.key = state_key(write.partition),
                       .value = encode_record(write.state),
                       .expected_version = write.version});
    alive.insert(write.alive.begin(), write.alive.end());
  }
  for (const auto& [node, life] : alive) {
    changes.push_back(MetadataChange::check(key_under(kMembersKey, node.value), life.value));
  }
  if (guard) {
    changes.push_back(*guard);
  }
  const Result<void> outcome = co_await context.membership.commit(std::move(changes));

  const bool splits = outcome.failed_with(ErrorCode::kConflict) && writes.size() > 1;
  Gate singles(context.home().scheduler);
  for (StateWrite& write : writes) {
    write.outcome = outcome;
    if (splits) {
      singles.spawn(commit_states(context, {&write, 1}, guard));
    } else if (outcome) {
      context.mirror.note(write.partition, {write.state, write.version.value_or(-1) + 1});
    }
  }
  co_await singles.drain();
}

}  // namespace

Task<std::set<Uuid>> write_states(ClusterContext& context, std::span<StateWrite> writes,
                                  std::optional<MetadataChange> guard) {
  Gate commits(context.home().scheduler);
  for (size_t first = 0; first < writes.size(); first += kStatesPerCommit) {
    const size_t count = std::min(kStatesPerCommit, writes.size() - first);
    commits.spawn(commit_states(context, writes.subspan(first, count), guard));
    co_await commits.below(kStateCommitsInFlight);
  }
  co_await commits.drain();
  std::set<Uuid> failed;
  for (const StateWrite& write : writes) {
    if (!write.outcome) {
      failed.insert(write.partition.topic);
    }
  }
  co_return failed;
}

}  // namespace millrace
