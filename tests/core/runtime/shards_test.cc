#include <array>
#include <set>
#include <vector>

#include "core/runtime/gate.h"
#include "tests/support/any_runtime.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

using AnyShards = AnyRuntime;
RUN_ON_EVERY_RUNTIME(AnyShards);

Task<> sleep_and_note(ShardContext& shard, Instant deadline, int id, std::vector<int>& woken) {
  co_await shard.scheduler.sleep_until(deadline);
  EXPECT_GE(shard.clock.now(), deadline);
  woken.push_back(id);
}

CO_TEST_P(AnyShards, SleepersWakeInOrderAndNeverEarly) {
  const Instant start = shard.clock.now();
  std::vector<int> woken;
  Gate gate(shard.scheduler);
  for (const int id : std::array{3, 1, 2}) {
    gate.spawn(sleep_and_note(shard, start + id * 2ms, id, woken));
  }
  co_await gate.drain();
  EXPECT_THAT(woken, ElementsAre(1, 2, 3));
}

CO_TEST_P(AnyShards, TheTimeOfDayIsInMillisecondsSince1970) {
  constexpr int64_t kYear2020 = 1'577'836'800'000;
  EXPECT_GT(shard.clock.wall_time().value, kYear2020);
  EXPECT_LT(shard.clock.wall_time().value, 10 * kYear2020);
  co_return;
}

Task<uint64_t> draw(ShardContext& shard) {
  co_await shard.scheduler.yield();
  co_return shard.random.next();
}

CO_TEST_P(AnyShards, EachShardDrawsItsOwnRandomNumbers) {
  std::set<uint64_t> drawn;
  for (uint32_t round = 0; round < 30; ++round) {
    ShardContext& other = test.shard(round % AnyRuntime::kShards);
    auto task = draw(other);
    const uint64_t value = co_await shard.mailbox.run_on(other.id, std::move(task));
    drawn.insert(value);
  }
  EXPECT_EQ(drawn.size(), 30);
  EXPECT_EQ(shard.metrics.cross_shard_messages.value(), 20) << "none to itself";
}

Task<std::unique_ptr<int>> arrive(int number, std::vector<int>& arrived) {
  arrived.push_back(number);
  co_return std::make_unique<int>(number);
}

struct Route {
  std::vector<int> arrived;
  std::vector<int> returned;
};

Task<> visit(ShardContext& from, ShardId to, int number, Route& route) {
  auto task = arrive(number, route.arrived);
  const auto answer = co_await from.mailbox.run_on(to, std::move(task));
  route.returned.push_back(*answer);
}

Task<> flood(ShardContext& from, ShardId to) {
  constexpr int kSeveralRingfuls = 2000;
  std::vector<int> sent;
  Route route;
  Gate gate(from.scheduler);
  for (int number = 0; number < kSeveralRingfuls; ++number) {
    gate.spawn(visit(from, to, number, route));
    sent.push_back(number);
    if (number % 700 == 0) {
      co_await from.scheduler.yield();  // So that new messages meet a backlog.
    }
  }
  co_await gate.drain();
  EXPECT_EQ(route.arrived, sent);
  EXPECT_EQ(route.returned, sent);
}

CO_TEST_P(AnyShards, MessagesKeepTheirOrderThroughFullRingsInEveryDirection) {
  Gate gate(shard.scheduler);
  for (ShardContext* const from : test.runtime().shards()) {
    for (const ShardContext* const to : test.runtime().shards()) {
      gate.spawn(shard.mailbox.run_on(from->id, flood(*from, to->id)));
    }
  }
  co_await gate.drain();
}

CO_TEST_P(AnyShards, ASleepingShardIsWokenForEveryMessage) {
  constexpr int kRoundTrips = 3000;
  const ShardId peer{1};
  Route route;
  for (int number = 0; number < kRoundTrips; ++number) {
    co_await visit(shard, peer, number, route);
  }
  EXPECT_EQ(route.returned.size(), kRoundTrips);
}

}  // namespace
}  // namespace millrace
