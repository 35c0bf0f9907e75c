#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "broker/group/group.h"
#include "broker/group/group_memory.h"

namespace millrace {

/// Groups by name and by deadline, and the account of their memory. Whoever changes a group says so
/// afterwards. A pointer is good until then or until the caller suspends, and for as long as the
/// group has a write in flight.
class GroupTable {
 public:
  class Entry : public Group {
   public:
    using Group::Group;
    [[nodiscard]] std::string_view name() const { return name_; }

   private:
    friend class GroupTable;

    std::string_view name_;
    Instant due_ = kNever;
    size_t offsets_charged_ = 0;
    size_t members_charged_ = 0;
  };

  /// Goes through the groups by name, while they come and go.
  class Walk {
   public:
    explicit Walk(GroupTable& table) : table_(table) {}

    /// Null at the end.
    Entry* next();

    /// To be awaited after each group. Now and then it lets the shard's other work run.
    Task<> pause();

   private:
    /// A step, in offsets, and what a group counts as without them.
    static constexpr size_t kStepWork = 1024;
    static constexpr size_t kGroupWork = 8;

    GroupTable& table_;
    std::optional<std::string> last_;
    size_t work_ = kStepWork;  ///< So that many short walks do not make one long step.
  };

  GroupTable(Scheduler& scheduler, GroupMemory& memory, GroupRules rules)
      : scheduler_(scheduler), memory_(memory), rules_(rules) {}

  [[nodiscard]] const GroupRules& rules() const { return rules_; }

  /// Null if there is none.
  Entry* find(std::string_view name);

  /// Makes the group if it is missing. Only the first minds the limits, and yields null at them.
  Entry* admit(std::string_view name);
  Entry& restore(std::string_view name);

  /// Both drop a group that has become void. The second covers offsets too, but takes time for each
  /// member.
  void offsets_changed(Entry& entry);
  void members_changed(Entry& entry);

  /// No Membership needs a tick before this. Groups without members have no part in it.
  [[nodiscard]] Instant next_deadline() const {
    return due_.empty() ? kNever : due_.begin()->first;
  }
  Entry& next_due() { return *find(due_.begin()->second); }

  void drop(Entry& entry);

 private:
  static size_t footprint(std::string_view name);

  Scheduler& scheduler_;
  GroupMemory& memory_;
  const GroupRules rules_;
  std::map<std::string, Entry, std::less<>> groups_;
  std::set<std::pair<Instant, std::string_view>> due_;
};

}  // namespace millrace
