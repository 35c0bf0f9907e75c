#pragma once

#include <functional>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "broker/group/group_table.h"
#include "broker/group/offsets_log.h"
#include "broker/group/topic_witness.h"
#include "core/runtime/semaphore.h"

namespace millrace {

/// The groups that one partition of the offsets topic stores, for as long as this node leads it in
/// one epoch. It lives on that partition's shard, carries out what their Memberships decide, and
/// keeps their time.
class Coordinator {
 public:
  /// What the coordinators of one shard have in common.
  struct Shared {
    Shared(ShardContext& context, GroupCensus& census)
        : shard(context), memory(context, census), expiring(context.scheduler, 1) {}

    ShardContext& shard;
    GroupMemory memory;
    Semaphore expiring;  ///< They take turns, or their steps would add up.
  };

  using Work = std::function<Task<KafkaError>(Coordinator&)>;

  /// `log` must outlive it.
  Coordinator(Shared& shared, Port& port, const Settings& settings, OffsetsLog& log);

  /// Loads the groups, and serves them until it has resigned. Finishes when all work is over and
  /// the groups are dropped.
  Task<> run();

  /// Sends away all who are waiting. It does so unasked when its log becomes unsettled.
  void resign();
  [[nodiscard]] bool has_resigned() const { return stopping_; }

  /// Does `work` if the groups are loaded. Only work may use the calls below. On a node that stands
  /// alone callers wait for the load, and get past it in the order in which they came.
  Task<KafkaError> host(const Work& work);

  /// Erases the offsets of topics that have been deleted.
  void catalog_changed();

  /// A group is good until the caller next suspends. Null if there is none.
  [[nodiscard]] const Group* find(std::string_view id) { return groups_.find(id); }
  [[nodiscard]] GroupTable::Walk walk() { return GroupTable::Walk(groups_); }
  [[nodiscard]] const TopicWitness& witness() const { return witness_; }

  Task<GroupAnswer> join(std::string_view id, JoinAsk ask);
  Task<GroupAnswer> sync(std::string_view id, const SyncAsk& ask);
  KafkaError heartbeat(std::string_view id, const MemberClaim& claim);
  KafkaError leave(std::string_view id, const MemberClaim& claim);

  /// These take effect once they are committed. A commit without a generation may make a group that
  /// is only to hold offsets. It moves from `offsets`.
  Task<KafkaError> commit(std::string_view id, MemberClaim claim,
                          std::span<OffsetToCommit> offsets);
  Task<KafkaError> delete_offsets(std::string_view id, std::vector<TopicPartition> places);
  Task<KafkaError> delete_group(std::string_view id);
  Task<> forget_topic(std::string topic);

 private:
  using Entry = GroupTable::Entry;

  struct Waiting {
    Signal answered;
    std::optional<GroupAnswer> answer;
  };

  Task<> keep_loading();
  Task<Result<void>> load();
  Task<> drop_groups();
  void restore(GroupRecord record);
  Task<KafkaError> store(Entry& entry, const GroupChange& change);

  Task<GroupAnswer> await_answer(Entry& entry, Ticket ticket);
  void carry_out(Entry& entry);
  Task<> store_then_answer(Entry& entry, GroupEffects effects);
  void deliver(GroupEffects& effects);
  Task<> keep_time();

  Task<> keep_expiring();
  Task<> expire_offsets();
  Task<KafkaError> erase(Entry& entry, std::vector<TopicPartition> places, bool group_too);
  Task<> erase_unasked(Entry& entry, std::vector<TopicPartition> places, bool group_too);

  Shared& shared_;
  ShardContext& shard_;
  Port& port_;
  const int64_t retention_ms_;
  const Duration expiry_interval_;
  OffsetsLog& log_;
  Semaphore loading_;
  bool loaded_ = false;
  bool failed_ = false;  ///< To load, for a reason that will not pass by itself.
  /// The load has long been waiting for the other replicas. They may have another leader by now, so
  /// clients must look for it rather than wait here.
  bool stalled_ = false;
  bool stopping_ = false;

  TopicWitness witness_;
  GroupTable groups_;
  std::map<Ticket, Waiting*> waiting_;
  Ticket last_ticket_;
  Signal tick_changed_;
  Signal stop_asked_;
  Gate tasks_;
};

}  // namespace millrace
