#include "engine/cluster/cluster_admin.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <set>
#include <utility>

#include "engine/cluster/assignment.h"
#include "engine/cluster/elections.h"
#include "engine/cluster/state_writer.h"
#include "engine/controller/topic_rules.h"

namespace millrace {

namespace {

/// For a change to show in this node's catalogs. The call succeeds either way.
constexpr Duration kAdminPatience = std::chrono::seconds(10);
constexpr Duration kAdminPause = std::chrono::milliseconds(20);

Error no_such_topic(Uuid id) {
  return make_error(ErrorCode::kNotFound, "no topic has the id {}", id.text());
}

Error contended() {
  return {ErrorCode::kTimedOut, "other changes to the cluster kept coming first; try again"};
}

/// Of its replicas, once any reassignment is over.
size_t intended_count(const PartitionState& state) {
  return (state.target.empty() ? state.replicas : state.target).size();
}

Result<void> check_election(const PartitionState& state, Election election) {
  if (election == Election::kUnclean) {
    return state.leader == kNoNode ? Result<void>{}
                                   : Error{ErrorCode::kElectionNotNeeded, "it has a leader"};
  }
  const NodeId preferred = state.replicas.front();
  if (state.leader == preferred) {
    return Error{ErrorCode::kElectionNotNeeded, "its preferred replica leads it"};
  }
  if (!contains(state.in_sync, preferred)) {
    return make_error(ErrorCode::kNoCandidate, "its preferred replica, on node {}, is not in sync",
                      preferred.value);
  }
  return {};
}

}  // namespace

Task<Result<std::shared_ptr<const Topic>>> ClusterAdmin::create_topic(TopicSpec spec,
                                                                      bool dry_run) {
  MR_CO_TRY(check_topic_name(spec.name));
  const auto settings = context_.settings.for_topic(spec.overrides);
  MR_CO_TRY(settings);
  const auto known = co_await members();
  MR_CO_TRY(known);
  if (!spec.assignment.empty()) {
    spec.partition_count = static_cast<int32_t>(spec.assignment.size());
    spec.replica_count = static_cast<int32_t>(spec.assignment.front().size());
  }

  const Uuid id = Uuid::generate(context_.home().random);
  TopicEntry made;
  const TopicEdit create = [&](std::optional<TopicEntry>& entry) -> Result<void> {
    if (entry) {
      return make_error(ErrorCode::kAlreadyExists, "topic {} already exists", spec.name);
    }
    made = {.id = id, .overrides = spec.overrides};
    MR_TRY(
        grow(spec.name, made, {spec.partition_count, spec.assignment}, spec.replica_count, *known));
    entry = made;
    return {};
  };
  MR_CO_TRY(co_await edit_topic(spec.name, create, dry_run));
  if (!dry_run) {
    context_.home().logger.info("created topic {} with {} partitions of {} replicas", spec.name,
                                spec.partition_count, spec.replica_count);
    co_await await_partitions(id, 0, made.assignment.size());
    const Catalog& catalog = context_.shards.front()->catalog();
    if (catalog.find(id) != nullptr) {
      co_return catalog.topics.at(spec.name);
    }
  }
  Topic topic = make_topic(spec.name, dry_run ? Uuid{} : id, spec.overrides, *settings);
  topic.partitions.resize(made.assignment.size());
  for (const NodeList& replicas : made.assignment) {
    topic.replication.push_back({.replicas = replicas});
  }
  co_return std::make_shared<const Topic>(std::move(topic));
}

Task<Result<void>> ClusterAdmin::add_partitions(Uuid id, Growth growth, bool dry_run) {
  const auto known = co_await members();
  MR_CO_TRY(known);
  size_t first = 0;
  const TopicEdit add = [&](std::optional<TopicEntry>& entry) -> Result<void> {
    if (context_.mirror.find(id) == nullptr) {
      return no_such_topic(id);
    }
    // A topic that has just been made may have no states yet.
    const Versioned<PartitionState>* const model = context_.mirror.find(PartitionId{id, {0}});
    const PartitionState state = model != nullptr ? model->record : first_state(*entry, {0}, 1);
    const size_t replica_count = intended_count(state);
    first = entry->assignment.size();
    return grow(context_.mirror.find(id)->name, *entry, growth, static_cast<int32_t>(replica_count),
                *known);
  };
  MR_CO_TRY(co_await edit_existing(id, add, dry_run));
  if (!dry_run) {
    co_await await_partitions(id, first, growth.total);
  }
  co_return Result<void>{};
}

Task<Result<void>> ClusterAdmin::alter_topic(Uuid id, OverridesChange change, bool dry_run) {
  TopicOverrides overrides;
  const TopicEdit alter = [&](std::optional<TopicEntry>& entry) -> Result<void> {
    MR_TRY(change.apply(entry->overrides));
    MR_TRY(context_.settings.for_topic(entry->overrides));
    overrides = entry->overrides;
    return {};
  };
  MR_CO_TRY(co_await edit_existing(id, alter, dry_run));
  const std::function<bool(const Catalog&)> is_in_force = [&](const Catalog& catalog) {
    return dry_run || catalog.find(id) == nullptr || catalog.find(id)->overrides == overrides;
  };
  co_await publisher_.await(is_in_force, deadline());
  co_return Result<void>{};
}

Task<Result<void>> ClusterAdmin::delete_topic(Uuid id) {
  const TopicEdit remove = [](std::optional<TopicEntry>& entry) {
    entry.reset();
    return Result<void>{};
  };
  MR_CO_TRY(co_await edit_existing(id, remove, false));
  const std::function<bool(const Catalog&)> is_gone = [id](const Catalog& catalog) {
    return catalog.find(id) == nullptr;
  };
  co_await publisher_.await(is_gone, deadline());
  co_return Result<void>{};
}

Task<std::vector<Result<void>>> ClusterAdmin::elect_leaders(std::vector<PartitionId> partitions,
                                                            Election election) {
  const StateEdit wish = [election](size_t, PartitionState& state) {
    state.wish = election == Election::kUnclean ? Wish::kUncleanLeader : Wish::kPreferredLeader;
    return check_election(state, election);
  };
  std::vector<Result<void>> outcomes = co_await edit_states(partitions, wish);

  const auto is_pending = [&](size_t place) {
    const Versioned<PartitionState>* const state = context_.mirror.find(partitions[place]);
    return outcomes[place] && state != nullptr && state->record.wish != Wish::kNone;
  };
  size_t settled = 0;
  const std::function<bool(const Catalog&)> all_settled = [&](const Catalog&) {
    while (settled < partitions.size() && !is_pending(settled)) {
      ++settled;
    }
    return settled == partitions.size();
  };
  co_await publisher_.await(all_settled, deadline());
  co_await publisher_.flush();
  for (size_t place = 0; place < partitions.size(); ++place) {
    const Versioned<PartitionState>* const state = context_.mirror.find(partitions[place]);
    if (is_pending(place)) {
      outcomes[place] = Error{ErrorCode::kTimedOut, "the controller has not held the election yet"};
    } else if (outcomes[place] && state != nullptr) {
      const Result<void> again = check_election(state->record, election);
      if (!again.failed_with(ErrorCode::kElectionNotNeeded)) {
        outcomes[place] = Error{ErrorCode::kNoCandidate, "no replica that could lead is running"};
      }
    }
  }
  co_return outcomes;
}

Task<std::vector<Result<void>>> ClusterAdmin::reassign(std::vector<Reassignment> moves) {
  const auto known = co_await members();
  if (!known) {
    co_return std::vector<Result<void>>(moves.size(), known.error());
  }
  std::vector<PartitionId> partitions(moves.size());
  std::ranges::transform(moves, partitions.begin(), &Reassignment::partition);
  const StateEdit aim = [&](size_t place, PartitionState& state) -> Result<void> {
    const std::optional<NodeList>& target = moves[place].replicas;
    if (target) {
      MR_TRY(check_replica_list(*target, *known));
      const size_t count = intended_count(state);
      if (moves[place].keeps_count && target->size() != count) {
        return make_error(ErrorCode::kInvalidReplicaCount,
                          "this goes from {} replicas to {}, which the request forbids", count,
                          target->size());
      }
    }
    MR_TRY(set_target(state, target));
    if (state.replicas.size() > 2 * kReplicasMax) {
      return Error{ErrorCode::kInvalidAssignment,
                   "cancel the reassignment that is under way first"};
    }
    return {};
  };
  std::vector<Result<void>> outcomes = co_await edit_states(std::move(partitions), aim);
  co_await publisher_.flush();
  co_return outcomes;
}

Task<Result<void>> ClusterAdmin::edit_existing(Uuid id, const TopicEdit& edit, bool dry_run) {
  const TopicImage* const topic = context_.mirror.find(id);
  if (topic == nullptr) {
    co_return no_such_topic(id);
  }
  const TopicEdit checked = [&](std::optional<TopicEntry>& entry) {
    return entry && entry->id == id ? edit(entry) : no_such_topic(id);
  };
  co_return co_await edit_topic(topic->name, checked, dry_run);
}

Task<Result<void>> ClusterAdmin::edit_topic(std::string name, const TopicEdit& edit, bool dry_run) {
  const Instant until = deadline();
  const Semaphore::Permit turn = co_await turn_.acquire();
  while (context_.now() < until) {
    const Result<void> outcome = co_await try_edit(name, edit, dry_run);
    if (outcome.failed_with(ErrorCode::kTooLarge)) {
      co_return Error{ErrorCode::kInvalidPartitionCount,
                      "ZooKeeper cannot hold a topic with that many replicas in all; use fewer "
                      "partitions"};
    }
    if (!outcome.failed_with(ErrorCode::kConflict)) {
      co_return outcome;
    }
  }
  co_return contended();
}

Task<Result<void>> ClusterAdmin::try_edit(const std::string& name, const TopicEdit& edit,
                                          bool dry_run) {
  const std::string turn_key(kTopicsTurnKey);
  const auto turn = co_await prepare_bump(context_.membership, turn_key);
  MR_CO_TRY(turn);
  std::vector changes{turn->change, MetadataChange{.key = key_under(kTopicsKey, name)}};
  const auto stored = co_await get_if_present(context_.membership, changes.back().key);
  MR_CO_TRY(stored);
  std::optional<TopicEntry> before;
  if (*stored) {
    auto decoded = decode_record<TopicEntry>((*stored)->value);
    MR_CO_TRY(decoded);
    before = std::move(*decoded);
    changes.back().expected_version = (*stored)->version;
  }

  std::optional<TopicEntry> after = before;
  MR_CO_TRY(edit(after));
  if (dry_run) {
    co_return Result<void>{};
  }
  if (after) {
    changes.back().value = encode_record(std::move(*after));
  } else {
    changes.push_back(tombstone_for(*before));
  }
  co_return co_await context_.membership.commit(std::move(changes));
}

Task<std::vector<Result<void>>> ClusterAdmin::edit_states(std::vector<PartitionId> partitions,
                                                          const StateEdit& edit) {
  std::vector<Result<void>> outcomes(partitions.size(), contended());
  std::vector<size_t> places(partitions.size());
  std::iota(places.begin(), places.end(), 0);
  for (const Instant until = deadline(); !places.empty() && context_.now() < until;) {
    std::vector<StateWrite> writes;
    std::erase_if(places, [&](size_t place) {
      const Versioned<PartitionState>* const before = context_.mirror.find(partitions[place]);
      if (before == nullptr) {
        outcomes[place] = Error{ErrorCode::kNotFound, "there is no such partition"};
        return true;
      }
      StateWrite write{partitions[place], before->record, before->version};
      if (Result<void> edited = edit(place, write.state); !edited) {
        outcomes[place] = std::move(edited);
        return true;
      }
      writes.push_back(std::move(write));
      return false;
    });
    co_await write_states(context_, writes);

    std::vector<size_t> again;
    for (size_t index = 0; index < writes.size(); ++index) {
      if (writes[index].outcome.failed_with(ErrorCode::kConflict)) {
        again.push_back(places[index]);
      } else {
        outcomes[places[index]] = writes[index].outcome;
      }
    }
    places = std::move(again);
    if (!places.empty()) {
      co_await context_.home().scheduler.sleep_for(kAdminPause);
    }
  }
  co_return outcomes;
}

// A node that is away for the moment may be named too.
Task<Result<NodeList>> ClusterAdmin::members() {
  const std::string parent(kMembersKey);
  const auto entries = co_await context_.membership.list(parent);
  MR_CO_TRY(entries);
  NodeList nodes;
  for (const MetadataEntry& entry : *entries) {
    nodes.push_back({number_in(name_under(parent, entry.key))});
  }
  co_return nodes;
}

Result<void> ClusterAdmin::grow(const std::string& name, TopicEntry& entry, const Growth& growth,
                                int32_t replica_count, const NodeList& members) const {
  const Mirror& mirror = context_.mirror;
  size_t existing = 0;
  for (const auto& [id, topic] : mirror.topics()) {
    existing += topic.states.size();
  }
  const size_t first = entry.assignment.size();
  MR_TRY(
      check_growth(name, static_cast<int32_t>(first), growth.total, existing, context_.settings));

  std::vector<NodeList> added = growth.assignment;
  if (added.empty()) {
    const NodeList order = dealing_order(mirror.nodes());
    MR_TRY(check_replica_count(replica_count, order.size()));
    const size_t start = first == 0
                             ? context_.home().random.next() % order.size()
                             : std::ranges::find(order, entry.assignment[0][0]) - order.begin();
    added = assign_replicas(mirror.nodes(), start, first, growth.total, replica_count);
  } else {
    MR_TRY(check_assignment(added, growth.total - first, replica_count, members));
  }
  entry.assignment.insert(entry.assignment.end(), added.begin(), added.end());
  return {};
}

MetadataChange ClusterAdmin::tombstone_for(const TopicEntry& entry) const {
  std::set<NodeId> holders;
  for (PartitionIndex index{0}; index.value < std::ssize(entry.assignment); ++index.value) {
    const Versioned<PartitionState>* const state =
        context_.mirror.find(PartitionId{entry.id, index});
    const NodeList& replicas =
        state == nullptr ? entry.assignment[index.value] : state->record.replicas;
    holders.insert(replicas.begin(), replicas.end());
  }
  const Tombstone tombstone{.states_left = static_cast<int32_t>(entry.assignment.size()),
                            .nodes = {holders.begin(), holders.end()}};
  return {.key = key_under(kTombstonesKey, entry.id.text()), .value = encode_record(tombstone)};
}

// Until they have been through the controller's hands, and this node has made its replicas.
Task<> ClusterAdmin::await_partitions(Uuid id, size_t first, size_t total) {
  const std::function<bool(const Catalog&)> are_ready = [&](const Catalog& catalog) {
    const Topic* const topic = catalog.find(id);
    if (topic == nullptr || topic->partitions.size() < total) {
      return context_.mirror.tombstones().contains(id);
    }
    for (size_t index = first; index < total; ++index) {
      const Replication& replication = topic->replication[index];
      if ((replication.in_sync.empty() && replication.eligible.empty()) ||
          (contains(replication.in_sync, catalog.node_id) &&
           !topic->partitions[index].is_local())) {
        return false;
      }
    }
    return true;
  };
  co_await publisher_.await(are_ready, deadline());
}

Instant ClusterAdmin::deadline() const {
  return context_.now() + kAdminPatience;
}

}  // namespace millrace
