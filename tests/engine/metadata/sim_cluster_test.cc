#include "tests/sim/sim_cluster.h"

#include <set>

#include "core/runtime/gate.h"
#include "tests/engine/metadata/session_driver.h"
#include "tests/support/coroutine_test.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

constexpr uint64_t kTwinSeeds = 50;

struct Twin {
  explicit Twin(uint64_t seed = 1) : backend(seed, 6s) {}

  SimulatedBackend backend;
  sim::ClusterStore& store = backend.store;
  sim::ClusterLink& link = backend.faulty;
  SessionDriver ours{backend, ClusterBackend::Route::kFaulty};
  SessionDriver theirs{backend, ClusterBackend::Route::kSound};
};

TEST(SimulatedCluster, ReadsLagAtTimesButNeverGoBackAndAWatchStillFires) {
  std::set<int64_t> first_seen;
  for (uint64_t seed = 0; seed < kTwinSeeds; ++seed) {
    Twin twin(seed);
    ASSERT_THAT(twin.ours.commit({{"/a", "", {}}}), IsOk());
    ASSERT_THAT(twin.theirs.commit({{"/a", "", 0}}), IsOk());
    const int64_t version = twin.ours.watch("/a").value().version;
    first_seen.insert(version);
    if (version == 0) {
      EXPECT_THAT(twin.ours.hints(), IsOkAnd(FieldsAre(ElementsAre("/a"), IsEmpty(), false)));
    }
    EXPECT_EQ(twin.ours.get("/a").value().version, 1);
  }
  EXPECT_THAT(first_seen, ElementsAre(0, 1));
}

Task<> cut_off_soon(Scheduler& scheduler, sim::ClusterLink& link) {
  co_await scheduler.sleep_for(1s);
  link.set_reachable(false);
  link.set_reachable(true);
}

TEST(SimulatedCluster, ACommitInFlightIsLostOrMadeLateButBeforeTheNextCall) {
  std::set<bool> made;
  for (uint64_t seed = 0; seed < kTwinSeeds; ++seed) {
    Twin twin(seed);
    Scheduler& scheduler = twin.backend.simulation.runtime.shard().scheduler;
    Gate gate(scheduler);
    gate.spawn(cut_off_soon(scheduler, twin.link));
    twin.link.delay_commits(3s);
    EXPECT_THAT(twin.ours.commit({{"/a", "", {}}}), FailsWith(ErrorCode::kUnavailable));
    EXPECT_FALSE(twin.store.peek("/a"));
    const bool seen = twin.ours.get("/a").has_value();
    twin.backend.wait(1min);
    EXPECT_EQ(twin.store.peek("/a").has_value(), seen);
    made.insert(seen);
  }
  EXPECT_THAT(made, ElementsAre(false, true));
}

TEST(SimulatedCluster, AHeldCommitOutlivesItsCallButNotItsSession) {
  Twin twin;
  twin.link.delay_commits(10s);
  EXPECT_THAT(twin.ours.commit({{"/a", "", {}}}), FailsWith(ErrorCode::kUnavailable));
  twin.backend.wait(5s);
  EXPECT_TRUE(twin.store.peek("/a"));

  EXPECT_THAT(twin.ours.commit({{"/b", "", {}}}), FailsWith(ErrorCode::kUnavailable));
  twin.store.expire(twin.link);
  EXPECT_THAT(twin.ours.hints(), FailsWith(ErrorCode::kClosed));
  twin.backend.wait(1min);
  EXPECT_FALSE(twin.store.peek("/b"));
}

TEST(SimulatedCluster, ASeveredLinkChangesNothingAndItsSessionExpires) {
  Twin twin;
  ASSERT_THAT(twin.ours.commit({ephemeral("/a")}), IsOk());
  twin.link.sever();
  EXPECT_THAT(twin.ours.commit({{"/b", "", {}}}), FailsWith(ErrorCode::kUnavailable));
  EXPECT_THAT(twin.backend.connect(ClusterBackend::Route::kFaulty),
              FailsWith(ErrorCode::kUnavailable));
  twin.ours.close();
  twin.backend.wait(3s);
  EXPECT_THAT(twin.store.peek_all(""), ElementsAre(FieldsAre("/a", "here", 0, false)));
  twin.backend.wait(3s);
  EXPECT_THAT(twin.store.peek_all(""), IsEmpty());
}

TEST(SimulatedCluster, OnlyALongPauseEndsASession) {
  Twin twin;
  ASSERT_THAT(twin.ours.commit({ephemeral("/a")}), IsOk());
  for (const Duration pause : {3s, 3s, 7s}) {
    twin.link.set_paused(true);
    twin.backend.wait(pause);
    twin.link.set_paused(false);
    EXPECT_EQ(twin.store.peek("/a").has_value(), pause == 3s);
  }
  EXPECT_THAT(twin.ours.hints(), FailsWith(ErrorCode::kClosed));
}

TEST(SimulatedCluster, TimeoutsStartAfreshAfterAnOutage) {
  Twin twin;
  ASSERT_THAT(twin.ours.commit({ephemeral("/a")}), IsOk());
  twin.link.set_reachable(false);
  twin.backend.wait(3s);
  twin.store.set_running(false);
  twin.backend.wait(1min);
  twin.store.set_running(true);
  twin.backend.wait(3900ms);
  EXPECT_TRUE(twin.store.peek("/a"));
  twin.backend.wait(2200ms);
  EXPECT_FALSE(twin.store.peek("/a"));
}

/// Yields the last version that it knows it has written, and ends with its session.
Task<int64_t> count_up(ClusterSession& session, const Clock& clock, Duration timeout) {
  const std::string key = "/counter";
  int64_t known = 0;
  while (true) {
    const Instant began = clock.now();
    const Result<MetadataEntry> entry = co_await session.get(key);
    EXPECT_LT(clock.now() - began, 2 * timeout);
    if (entry.failed_with(ErrorCode::kClosed)) {
      co_return known;
    }
    if (entry) {
      EXPECT_GE(entry->version, known);
      const std::vector<MetadataChange> changes{{key, "", entry->version}};
      const Result<void> committed = co_await session.commit(changes);
      // The only writer meets a conflict only if an earlier commit has been overtaken by the read.
      EXPECT_THAT(committed, testing::Not(FailsWith(ErrorCode::kConflict)));
      known = entry->version + (committed ? 1 : 0);
    }
  }
}

Task<> play_faults(Twin& twin, Scheduler& scheduler, sim::SeededRandom& random) {
  for (int round = 0; round < 20; ++round) {
    twin.link.delay_commits(random.between(20ms, random.one_in(8) ? 8s : 200ms));
    twin.link.set_reachable(!random.one_in(4));
    twin.link.set_paused(random.one_in(8));
    twin.store.set_running(!random.one_in(8));
    if (random.one_in(4)) {
      twin.link.lose_next_reply();
    }
    const Duration pause = random.between(0s, 1s);
    co_await scheduler.sleep_for(pause);
  }
  co_await twin.ours.session.close();
}

TEST(SimulatedCluster, ASessionKeepsItsOrderUnderAnyFaults) {
  int64_t total = 0;
  for (uint64_t seed = 0; seed < kTwinSeeds; ++seed) {
    Twin twin(seed);
    auto& [world, files, runtime] = twin.backend.simulation;
    ASSERT_THAT(twin.ours.commit({{"/counter", "", {}}, ephemeral("/a")}), IsOk());
    Gate gate(runtime.shard().scheduler);
    gate.spawn(play_faults(twin, runtime.shard().scheduler, world.random()));
    const int64_t known = runtime.block_on(count_up(twin.ours.session, world, 6s));
    runtime.block_on(gate.drain());
    twin.store.set_running(true);
    world.run_for(10s);
    EXPECT_GE(twin.store.peek("/counter").value().version, known) << seed;
    EXPECT_FALSE(twin.store.peek("/a")) << seed;
    total += known;
  }
  EXPECT_GT(total, kTwinSeeds);
}

TEST(SimulatedCluster, TheHookHearsOfCommitsRemovalsAndExpiry) {
  Twin twin;
  std::vector<std::vector<std::string>> heard;
  twin.store.on_commit = [&](const std::vector<std::string>& keys, uint64_t) {
    heard.push_back(keys);
  };
  ASSERT_THAT(twin.ours.commit({ephemeral("/a"), {"/b", "", {}}}), IsOk());
  ASSERT_THAT(twin.ours.commit({{"/c", "", {}}, {"/b", "", 1}}), FailsWith(ErrorCode::kConflict));
  twin.store.remove("/b");
  twin.store.expire(twin.link);
  EXPECT_THAT(heard, ElementsAre(ElementsAre("/a", "/b"), ElementsAre("/b"), ElementsAre("/a")));
}

}  // namespace
}  // namespace millrace
