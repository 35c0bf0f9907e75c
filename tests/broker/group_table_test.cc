#include "broker/group/group_table.h"

#include <gtest/gtest.h>

#include "core/runtime/gate.h"
#include "tests/sim/sim_runtime.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;

class GroupTables : public testing::Test {
 protected:
  static constexpr size_t kIdleGroups = 5000;

  GroupTables() {
    for (size_t number = 0; number < kIdleGroups; ++number) {
      GroupTable::Entry& entry = table.restore(std::to_string(number));
      entry.put({.place = {"t", 0}});
      table.members_changed(entry);
    }
  }

  /// A member takes an id, and is expected for `session`.
  void invite(std::string_view group, std::chrono::seconds session) {
    GroupTable::Entry& entry = *table.admit(group);
    entry.membership.join({1},
                          {.member = {.session_timeout = session},
                           .fresh_id = "a",
                           .protocol_type = "consumer",
                           .protocols = {{"range", ""}},
                           .can_ask_twice = true},
                          Instant{});
    table.members_changed(entry);
  }

  Task<> drop_all() {
    for (GroupTable::Walk all(table); GroupTable::Entry* const entry = all.next();) {
      table.drop(*entry);
      ++dropped;
      co_await all.pause();
    }
  }

  /// The most groups that drop_all() gets through in one turn of the shard.
  Task<size_t> longest_step() {
    Gate walking(shard.scheduler);
    walking.spawn(drop_all());
    size_t longest = dropped;
    while (walking.running() > 0) {
      const size_t before = dropped;
      co_await shard.scheduler.yield();
      longest = std::max(longest, dropped - before);
    }
    co_return longest;
  }

  sim::Simulation simulation{1};
  ShardContext& shard = simulation.runtime.shard();
  GroupCensus census;
  GroupMemory memory{shard, census};
  GroupTable table{shard.scheduler, memory, {}};
  size_t dropped = 0;
};

TEST_F(GroupTables, OnlyGroupsWithMembersComeDueAndTheEarliestFirst) {
  EXPECT_EQ(table.next_deadline(), kNever);
  invite("7", 20s);
  invite("new", 10s);
  for (const auto& [name, due] : {std::pair("new", Instant(10s)), std::pair("7", Instant(20s))}) {
    ASSERT_EQ(table.next_deadline(), due);
    GroupTable::Entry& entry = table.next_due();
    EXPECT_EQ(entry.name(), name);
    entry.membership.tick(due);
    table.members_changed(entry);
  }
  EXPECT_EQ(table.next_deadline(), kNever);
  EXPECT_EQ(table.find("new"), nullptr) << "nothing is left of it";
  EXPECT_NE(table.find("7"), nullptr);
}

TEST_F(GroupTables, AWalkReachesEveryGroupInShortSteps) {
  EXPECT_LE(simulation.runtime.block_on(longest_step()), 200);
  EXPECT_EQ(dropped, kIdleGroups);
}

TEST_F(GroupTables, StoredGroupsAreLoadedBeyondTheLimitButNewOnesAreRefused) {
  size_t others = 0;
  memory.offsets.charge(others, shard.buffers.budget());
  EXPECT_EQ(table.admit("new"), nullptr);
  const GroupTable::Entry& stored = table.restore("stored");
  EXPECT_EQ(table.admit("stored"), &stored);
}

TEST_F(GroupTables, GroupsThatGoGiveAllTheirMemoryBack) {
  invite("7", 20s);
  const size_t budget = shard.buffers.budget();
  EXPECT_FALSE(memory.offsets.admits(budget / 2));
  EXPECT_FALSE(memory.members.admits(budget / 4));
  simulation.runtime.block_on(drop_all());
  EXPECT_TRUE(memory.offsets.admits(budget / 2));
  EXPECT_TRUE(memory.members.admits(budget / 4));
}

}  // namespace
}  // namespace millrace
