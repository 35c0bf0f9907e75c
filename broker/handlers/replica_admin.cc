// The requests that elect leaders and move replicas.

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "broker/handlers/each_partition.h"
#include "broker/handlers/errors.h"
#include "broker/handlers/handler.h"
#include "broker/handlers/nodes.h"

namespace millrace {
namespace {

using protocol::AlterPartitionReassignmentsRequest;
using protocol::ElectLeadersRequest;
using protocol::ListPartitionReassignmentsRequest;

constexpr int8_t kPreferredElection = 0;
constexpr int8_t kUncleanElection = 1;

/// What becomes of each partition that a request is about, in the order of the response.
class Verdicts {
 public:
  struct Verdict {
    std::string topic;
    int32_t index = 0;
    Refusal refusal;
  };

  void refuse(std::string_view topic, int32_t index, Refusal refusal) {
    all.push_back({std::string(topic), index, std::move(refusal)});
  }

  /// Yields the partition if it is the engine that has to decide.
  std::optional<PartitionId> refer(std::string_view name, const Topic* topic, int32_t index) {
    if (const KafkaError error = check_partition(topic, index); error != KafkaError::kNone) {
      refuse(name, index, {error, "there is no such partition"});
      return std::nullopt;
    }
    const PartitionId partition{topic->id, {index}};
    if (!seen_.insert(partition).second) {
      refuse(name, index, {KafkaError::kInvalidRequest, "the partition is named twice"});
      return std::nullopt;
    }
    referred_.push_back(all.size());
    all.push_back({std::string(name), index, {}});
    return partition;
  }

  /// Takes the engine's outcomes, in the order of refer().
  void settle(const std::vector<Result<void>>& outcomes) {
    for (size_t place = 0; place < outcomes.size(); ++place) {
      if (!outcomes[place]) {
        all[referred_[place]].refusal = topic_refusal(outcomes[place].error());
      }
    }
  }

  /// The response then points into this object.
  void report(auto& response) const {
    for (const auto& [topic, index, refusal] : all) {
      auto& answer = entry_for(topic, response.topics).partitions.add();
      answer = {.index = index, .error = refusal.error};
      if (refusal.error != KafkaError::kNone) {
        answer.message = refusal.message;
      }
    }
  }

  std::vector<Verdict> all;

 private:
  std::set<PartitionId> seen_;
  std::vector<size_t> referred_;  ///< Places in `all`.
};

class ElectLeaders final : public ExchangeOf<ElectLeadersRequest> {
 public:
  Task<> start(Buffer /*frame*/) override {
    co_await expect_topics(request().topics);
    const int8_t type = request().election_type;
    Response response;
    if (type != kPreferredElection && type != kUncleanElection) {
      response.error = KafkaError::kInvalidRequest;
      if (request().topics.null) {
        respond(response, version());
        co_return;
      }
    }
    Verdicts verdicts;
    const std::vector<PartitionId> partitions = screen(response.error, verdicts);
    const Election election = type == kUncleanElection ? Election::kUnclean : Election::kPreferred;
    if (!partitions.empty()) {
      const auto outcomes = co_await session().port.elect_leaders(partitions, election);
      verdicts.settle(outcomes);
    }
    reword(election, verdicts);
    verdicts.report(response);
    respond(response, version());
  }

 private:
  std::vector<PartitionId> screen(KafkaError error, Verdicts& verdicts) {
    std::vector<PartitionId> partitions;
    const auto visit = [&](std::string_view name, const Topic* topic, int32_t index) {
      if (error != KafkaError::kNone) {
        verdicts.refuse(name, index, {error, "an election is either preferred or unclean"});
      } else if (const auto partition = verdicts.refer(name, topic, index)) {
        partitions.push_back(*partition);
      }
    };
    for_each_partition(session().port.catalog(), request().topics, visit);
    return partitions;
  }

  /// A request for all partitions is told only of those that needed an election.
  void reword(Election election, Verdicts& verdicts) {
    std::erase_if(verdicts.all, [this](const Verdicts::Verdict& verdict) {
      return request().topics.null && verdict.refusal.error == KafkaError::kElectionNotNeeded;
    });
    for (Verdicts::Verdict& verdict : verdicts.all) {
      KafkaError& error = verdict.refusal.error;
      if (election == Election::kUnclean && error == KafkaError::kPreferredLeaderNotAvailable) {
        error = KafkaError::kEligibleLeadersNotAvailable;
      }
    }
  }
};

class AlterPartitionReassignments final : public ExchangeOf<AlterPartitionReassignmentsRequest> {
 public:
  Task<> start(Buffer /*frame*/) override {
    co_await expect_topics(request().topics);
    Verdicts verdicts;
    const std::vector<Reassignment> moves = screen(verdicts);
    if (!moves.empty()) {
      const auto outcomes = co_await session().port.reassign(moves);
      verdicts.settle(outcomes);
    }
    Response response;
    response.allow_replica_count_change = request().allow_replica_count_change;
    verdicts.report(response);
    respond(response, version());
  }

 private:
  using Asked = AlterPartitionReassignmentsRequest::Topic;

  std::vector<Reassignment> screen(Verdicts& verdicts) {
    std::vector<Reassignment> moves;
    for (const Asked& asked : request().topics) {
      const Topic* const topic = session().port.catalog().find(asked.name);
      for (const Asked::Partition& move : asked.partitions) {
        if (const auto partition = verdicts.refer(asked.name, topic, move.index)) {
          moves.push_back(
              {*partition,
               move.replicas.null ? std::nullopt : std::optional(to_nodes(move.replicas)),
               !request().allow_replica_count_change});
        }
      }
    }
    return moves;
  }
};

class ListPartitionReassignments final : public ExchangeOf<ListPartitionReassignmentsRequest> {
 public:
  Task<> start(Buffer /*frame*/) override {
    Response response;
    const auto visit = [&](std::string_view name, const Topic* topic, int32_t index) {
      if (check_partition(topic, index) == KafkaError::kNone &&
          !topic->replication[index].target.empty()) {
        describe(topic->replication[index], index,
                 entry_for(name, response.topics).partitions.add());
      }
    };
    for_each_partition(session().port.catalog(), request().topics, visit);
    respond(response, version());
    co_return;
  }

 private:
  static void describe(const Replication& replication, int32_t index,
                       Response::Topic::Partition& answer) {
    answer.index = index;
    add_nodes(replication.replicas, answer.replicas);
    for (const NodeId replica : replication.replicas) {
      if (!contains(replication.origin, replica)) {
        answer.adding.add() = replica.value;
      }
      if (!contains(replication.target, replica)) {
        answer.removing.add() = replica.value;
      }
    }
  }
};

}  // namespace

constinit const Handler kElectLeadersHandler{
    .api = ElectLeadersRequest::kApi,
    .make = make_exchange<ElectLeaders>,
};

constinit const Handler kAlterPartitionReassignmentsHandler{
    .api = AlterPartitionReassignmentsRequest::kApi,
    .make = make_exchange<AlterPartitionReassignments>,
};

constinit const Handler kListPartitionReassignmentsHandler{
    .api = ListPartitionReassignmentsRequest::kApi,
    .make = make_exchange<ListPartitionReassignments>,
};

}  // namespace millrace
