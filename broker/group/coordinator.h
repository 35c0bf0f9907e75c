#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "broker/group/group.h"
#include "broker/group/offsets_log.h"
#include "core/runtime/semaphore.h"

namespace millrace {

/// The groups that one partition of the offsets topic stores. It lives on that partition's shard,
/// carries out what their Memberships decide, and keeps their time.
class Coordinator {
 public:
  using Groups = std::map<std::string, Group, std::less<>>;

  static constexpr size_t kGroupsMax = 100'000;

  Coordinator(ShardContext& shard, Port& port, const Settings& settings, PartitionIndex index);

  /// Loads the groups if that is yet to be done. Callers get past it in the order in which they
  /// came, and use nothing else unless it yields no error.
  Task<KafkaError> ready();

  /// Sends away all who are waiting, and finishes when nothing is left to write.
  Task<> stop();

  /// Both are good until the caller next suspends. Null if there is none.
  [[nodiscard]] const Groups& groups() const { return groups_; }
  [[nodiscard]] const Group* find(std::string_view id) const;

  Task<GroupAnswer> join(std::string_view id, JoinAsk ask);
  Task<GroupAnswer> sync(std::string_view id, const SyncAsk& ask);
  KafkaError heartbeat(std::string_view id, const MemberClaim& claim);
  KafkaError leave(std::string_view id, const MemberClaim& claim);

  /// Yields why the member may not commit. It makes a group that is only to hold offsets.
  KafkaError admit_commit(std::string_view id, const MemberClaim& claim);

  /// Changes the offsets of a group that exists, once that is durable.
  Task<KafkaError> store_offsets(std::string_view id, std::vector<OffsetRecord> offsets);

  Task<KafkaError> delete_group(std::string_view id);
  Task<KafkaError> forget_topic(std::string_view topic);

 private:
  using Entry = Groups::value_type;

  struct Waiting {
    Signal answered;
    std::optional<GroupAnswer> answer;
  };

  Entry* entry_of(std::string_view id, bool make);
  void apply(GroupRecord record);
  Task<KafkaError> store(Entry& entry, std::vector<GroupRecord> records);
  void drop_if_void(Entry& entry);

  Task<GroupAnswer> await_answer(Entry& entry, Ticket ticket);
  void carry_out(Entry& entry);
  Task<> store_then_answer(Entry& entry, GroupEffects effects);
  void deliver(GroupEffects& effects);

  Task<> keep_time();
  void expire_offsets();
  Task<KafkaError> erase(Entry& entry, std::vector<TopicPartition> places, bool group_too);
  Task<> erase_unasked(Entry& entry, std::vector<TopicPartition> places, bool group_too);

  ShardContext& shard_;
  Port& port_;
  PartitionIndex index_;
  const GroupRules rules_;
  const int64_t retention_ms_;
  const Duration expiry_interval_;
  OffsetsLog log_;
  Semaphore loading_;
  bool loaded_ = false;
  bool stopping_ = false;
  Instant next_complaint_ = Instant::min();

  Groups groups_;
  std::map<Ticket, Waiting*> waiting_;
  Ticket last_ticket_;
  Instant next_tick_ = kNever;
  Signal tick_changed_;
  Gate tasks_;
};

}  // namespace millrace
