#include <algorithm>
#include <deque>
#include <memory>
#include <vector>

#include "core/runtime/gate.h"
#include "core/runtime/semaphore.h"
#include "core/runtime/signal.h"
#include "tests/support/coroutine_test.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

Task<int> ready(int value) {
  co_return value;
}

Task<int> depth_of(Scheduler& scheduler, int levels) {
  if (levels == 0) {
    co_await scheduler.yield();
    co_return 0;
  }
  const int below = co_await depth_of(scheduler, levels - 1);
  co_return below + 1;
}

Task<std::shared_ptr<int>> pass_on(std::shared_ptr<int> value) {
  ++*value;
  co_return value;
}

CO_TEST(Task, AMillionReadyAwaitsNeedNoStack) {
  int sum = 0;
  for (int round = 0; round < 1'000'000; ++round) {
    const int one = co_await ready(1);
    sum += one;
  }
  EXPECT_EQ(sum, 1'000'000);
}

CO_TEST(Task, ADeepChainResumesFromItsEnd) {
  CO_EXPECT_THAT(co_await depth_of(shard.scheduler, 2000), 2000);
}

CO_TEST(Task, StartsOnlyWhenAwaitedAndFreesItsArgumentsEitherWay) {
  const auto count = std::make_shared<int>(0);
  {
    const auto abandoned = pass_on(count);
    const auto awaited = pass_on(count);
    EXPECT_EQ(*count, 0);
    CO_EXPECT_THAT(co_await awaited, count);
  }
  EXPECT_EQ(*count, 1);
  EXPECT_EQ(count.use_count(), 1);
}

/// A Scheduler whose turns and time the test controls.
class Turns : public testing::Test, public Clock {
 public:
  [[nodiscard]] Instant now() const override { return time; }
  [[nodiscard]] Timestamp wall_time() const override { return {}; }

  Task<> note_after_defer(int id) {
    co_await scheduler.defer();
    noted.push_back(id);
  }
  Task<> note_after_yield(int id) {
    co_await scheduler.yield();
    noted.push_back(id);
  }
  Task<> note_after_wait(Signal& signal, Instant deadline, int id) {
    co_await signal.wait_until(deadline);
    noted.push_back(id);
  }
  Task<> note_when_below(Gate& watched, size_t limit, int id) {
    co_await watched.below(limit);
    noted.push_back(id);
  }
  Task<> hold(Semaphore& semaphore, size_t units, Semaphore::Permit& permit, int id,
              Semaphore::Line line = {}, Semaphore::Patience* patience = nullptr) {
    Semaphore::Permit granted = co_await semaphore.acquire(units, line, patience);
    permit = std::move(granted);
    noted.push_back(id);
  }

  /// Takes a turn, and yields what was noted since the last.
  std::vector<int> turn() {
    scheduler.run();
    return std::exchange(noted, {});
  }

  Instant time;
  Scheduler scheduler{*this};
  Gate gate{scheduler};
  std::vector<int> noted;
};

Task<> defer_then_yield(Turns& test) {
  co_await test.note_after_defer(1);
  co_await test.note_after_defer(3);
  co_await test.note_after_yield(4);
}

TEST_F(Turns, DeferStaysInTheTurnAndYieldLeavesIt) {
  gate.spawn(defer_then_yield(*this));
  gate.spawn(note_after_defer(2));
  EXPECT_THAT(turn(), ElementsAre(1, 2, 3));
  EXPECT_EQ(scheduler.next_deadline(), Instant::min());
  EXPECT_THAT(turn(), ElementsAre(4));
  EXPECT_EQ(scheduler.next_deadline(), kNever);
}

TEST_F(Turns, TimersFireInOrderWhicheverOthersAreCancelled) {
  sim::SeededRandom random(1);
  std::deque<Signal> signals;
  std::map<Instant, int> model;
  for (int step = 0; step < 5000 || !model.empty(); ++step) {
    const Instant deadline = time + random.between(1ns, 1s);
    if (step < 5000 && model.emplace(deadline, step).second) {
      gate.spawn(note_after_wait(signals.emplace_back(scheduler), deadline, step));
    }
    std::vector<int> expected;
    if (const auto cancelled = model.lower_bound(time + random.between(1ns, 3s));
        cancelled != model.end()) {
      signals[cancelled->second].notify();
      expected.push_back(model.extract(cancelled).mapped());
    }
    time += random.between(0ns, 5ms);
    while (!model.empty() && model.begin()->first <= time) {
      expected.push_back(model.extract(model.begin()).mapped());
    }
    ASSERT_EQ(turn(), expected);
    ASSERT_EQ(scheduler.next_deadline(), model.empty() ? kNever : model.begin()->first);
  }
}

TEST_F(Turns, ASignalRemembersNothingAndItsWaitersOutliveIt) {
  auto signal = std::make_unique<Signal>(scheduler);
  signal->notify();
  gate.spawn(note_after_wait(*signal, time + 1s, 1));
  gate.spawn(note_after_wait(*signal, kNever, 2));
  EXPECT_THAT(turn(), IsEmpty());
  signal->notify();
  signal.reset();
  EXPECT_THAT(noted, IsEmpty()) << "nothing runs inside notify()";
  EXPECT_THAT(turn(), ElementsAre(1, 2));
}

TEST_F(Turns, AWaiterThatTimedOutIsNotWokenAgain) {
  Signal signal(scheduler);
  gate.spawn(note_after_wait(signal, time + 1s, 1));
  time += 1s;
  EXPECT_THAT(turn(), ElementsAre(1));
  signal.notify();
  EXPECT_THAT(turn(), IsEmpty());
}

TEST_F(Turns, AGateBoundsAndDrainsItsTasks) {
  Signal never(scheduler);
  Gate watched(scheduler);
  watched.spawn(note_after_wait(never, time + 1s, 1));
  watched.spawn(note_after_wait(never, time + 2s, 2));
  gate.spawn(note_when_below(watched, 1, 10));
  gate.spawn(note_when_below(watched, 2, 20));
  gate.spawn(note_when_below(watched, 3, 30));
  EXPECT_THAT(turn(), ElementsAre(30));
  time += 1s;
  EXPECT_THAT(turn(), ElementsAre(1, 20));
  EXPECT_EQ(watched.running(), 1);
  time += 1s;
  EXPECT_THAT(turn(), ElementsAre(2, 10));
}

TEST_F(Turns, ASemaphoresTwoLinesTakeTurns) {
  Semaphore semaphore(scheduler, 1);
  std::array<Semaphore::Permit, 6> permits;
  for (int id = 0; id < 6; ++id) {
    gate.spawn(hold(semaphore, 1, permits[id], id,
                    id < 3 ? Semaphore::Line::kInOrder : Semaphore::Line::kNewestFirst));
  }
  for (const int id : {0, 5, 1, 4, 2, 3}) {
    EXPECT_THAT(turn(), ElementsAre(id));
    permits[id] = {};
  }
}

TEST_F(Turns, AClaimWhosePatienceEndsGetsNothingAndHoldsUpNobody) {
  Semaphore semaphore(scheduler, 2);
  Semaphore::Patience patience;
  std::array<Semaphore::Permit, 4> permits;
  gate.spawn(hold(semaphore, 1, permits[0], 0));
  gate.spawn(hold(semaphore, 2, permits[1], 1, {}, &patience));
  gate.spawn(hold(semaphore, 1, permits[2], 2));
  EXPECT_THAT(turn(), ElementsAre(0));
  patience.end();
  EXPECT_THAT(turn(), ElementsAre(1, 2));
  gate.spawn(hold(semaphore, 1, permits[3], 3, {}, &patience));
  EXPECT_THAT(turn(), ElementsAre(3));
  EXPECT_TRUE(!permits[1] && permits[2] && !permits[3]);
}

TEST_F(Turns, SmallClaimsOnASemaphoreDoNotOvertakeALargeOne) {
  Semaphore semaphore(scheduler, 4);
  std::array<Semaphore::Permit, 5> permits;
  gate.spawn(hold(semaphore, 2, permits[0], 0));
  gate.spawn(hold(semaphore, 4, permits[1], 1));
  gate.spawn(hold(semaphore, 1, permits[2], 2));
  EXPECT_THAT(turn(), ElementsAre(0));
  permits[0] = {};
  gate.spawn(hold(semaphore, 3, permits[3], 3));
  gate.spawn(hold(semaphore, 1, permits[4], 4));
  EXPECT_THAT(turn(), ElementsAre(1));
  permits[1] = {};
  EXPECT_THAT(turn(), ElementsAre(2, 3));
  permits[2] = {};
  EXPECT_THAT(turn(), ElementsAre(4));
}

}  // namespace
}  // namespace millrace
