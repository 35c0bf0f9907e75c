#include "engine/cluster/steward.h"

#include <algorithm>
#include <utility>

#include "core/io/broadcast.h"
#include "engine/cluster/elections.h"

namespace millrace {

namespace {

using LogEnds = std::map<uint64_t, EpochEnd>;

Task<Result<void>> find_log_ends(Shard& shard, LogEnds& ends) {
  ends = shard.replicator().log_ends();
  co_return Result<void>{};
}

}  // namespace

Task<> Steward::survey(std::span<const PlacedTopic> stored, const Directories& directories,
                       const std::function<bool(Uuid)>& is_doubted) {
  std::vector<LogEnds> by_shard(context_.shards.size());
  const auto find = [&](ShardId id) {
    return find_log_ends(*context_.shards[id.value], by_shard[id.value]);
  };
  [[maybe_unused]] const Result<void> found = co_await on_every_shard(context_.contexts, find);
  LogEnds ends;
  for (LogEnds& some : by_shard) {
    ends.merge(some);
  }

  for (const auto& [record, topic] : stored) {
    for (PartitionIndex index{0}; record.has(index); ++index.value) {
      const PartitionRef& replica = topic->partitions[index.value];
      if (replica.is_local() && !ends.contains(replica.key)) {
        const bool is_gone =
            replica.directory == kNoDirectory &&
            !directories.is_listed_but_offline(record.partitions[index.value].directory);
        holdings_.concerns.try_emplace(
            {record.id, index},
            Concern{is_gone ? Concern::Kind::kDamaged : Concern::Kind::kOffline});
      }
    }
  }
  for (const auto& [id, topic] : context_.mirror.topics()) {
    survey_topic(topic, ends, is_doubted(id));
  }
  changes_.nodes = true;
}

// A replica that the node should have, and lacks, may have been on a drive that was replaced.
void Steward::survey_topic(const TopicImage& topic, const LogEnds& ends, bool doubted) {
  const NodeId self = context_.self();
  for (PartitionIndex index{0}; index.value < std::ssize(topic.states); ++index.value) {
    const PartitionId id{topic.entry.id, index};
    const auto& state = topic.states[index.value];
    if (!state || !contains(state->record.replicas, self)) {
      continue;
    }
    const auto end = ends.find(holdings_.find(id).key);
    const auto& survivors = state->record.survivors;
    if (end == ends.end()) {
      holdings_.concerns.try_emplace(id);
    } else if (doubted || contains(state->record.offline, self) ||
               std::ranges::find(survivors, self, &Survivor::node) != survivors.end()) {
      holdings_.concerns.try_emplace(id, Concern{.end = end->second});
    }
  }
}

Task<> Steward::run() {
  while (true) {
    const bool running = co_await changes_.wait();
    if (!running) {
      co_return;
    }
    changes_.nodes = false;
    changes_.topics.clear();
    const std::map<PartitionId, Concern> concerns = holdings_.concerns;
    std::vector<StateWrite> writes = gather();
    std::set<Uuid> failed = co_await write_states(context_, writes);

    // At once, or an election that has followed from the withdrawal would be undone.
    for (const StateWrite& write : writes) {
      const auto concern = holdings_.concerns.find(write.partition);
      if (write.outcome && concern != holdings_.concerns.end() &&
          concern->second.kind == Concern::Kind::kDoubtful && concerns.contains(write.partition) &&
          concerns.at(write.partition) == concern->second) {
        holdings_.concerns.erase(concern);
        context_.mirror.touch(write.partition.topic);
      }
    }
    if (!failed.empty()) {
      co_await changes_.retry_soon(std::move(failed));
    }
  }
}

bool Steward::has_told_all() const {
  return std::ranges::none_of(holdings_.concerns, [this](const auto& entry) {
    return entry.second.kind == Concern::Kind::kDoubtful || withdrawal(entry.first, entry.second);
  });
}

Task<> Steward::take(ReplicaReports reports) {
  for (auto& [id, change] : reports.changes) {
    proposals_[id] = {std::move(change)};
  }
  for (const auto& [id, trouble] : reports.troubles) {
    holdings_.troubles[id] = trouble;
    holdings_.heed_trouble(id);
    context_.mirror.touch(id.topic);
  }
  changes_.nodes = true;
  context_.mirror.changed().notify();
  co_return;
}

std::optional<StateWrite> Steward::withdrawal(PartitionId id, const Concern& concern) const {
  const Versioned<PartitionState>* const before = context_.mirror.find(id);
  if (before == nullptr || !contains(before->record.replicas, context_.self())) {
    return std::nullopt;
  }
  StateWrite write{.partition = id, .state = before->record, .version = before->version};
  if (concern.kind == Concern::Kind::kDoubtful) {
    withdraw_doubtful(write.state, context_.self(), concern.end);
  } else {
    withdraw_offline(write.state, context_.self());
  }
  return write.state == before->record ? std::nullopt : std::optional(std::move(write));
}

std::vector<StateWrite> Steward::gather() {
  std::vector<StateWrite> writes;
  std::erase_if(holdings_.concerns, [&](const auto& entry) {
    if (std::optional<StateWrite> write = withdrawal(entry.first, entry.second)) {
      writes.push_back(std::move(*write));
      return false;
    }
    if (entry.second.kind != Concern::Kind::kDoubtful) {
      return false;
    }
    context_.mirror.touch(entry.first.topic);
    return true;
  });

  std::erase_if(proposals_, [&](const auto& entry) {
    const Versioned<PartitionState>* const state = context_.mirror.find(entry.first);
    return state == nullptr || state->version != entry.second.change.version ||
           holdings_.concerns.contains(entry.first);
  });
  // The leader counts on a change for as long as it might be made. After a failure, writing the
  // state as it is moves its version, and so settles that.
  for (auto& [id, proposal] : proposals_) {
    StateWrite& write = writes.emplace_back(StateWrite{.partition = id,
                                                       .state = context_.mirror.find(id)->record,
                                                       .version = proposal.change.version});
    if (!std::exchange(proposal.tried, true)) {
      set_in_sync(write.state, proposal.change.in_sync);
      write.alive = proposal.change.admitted;
    }
  }
  return writes;
}

}  // namespace millrace
