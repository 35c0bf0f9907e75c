#include <pthread.h>
#include <sched.h>

#include <filesystem>
#include <fstream>
#include <tuple>

#include "core/runtime/fan_out.h"
#include "engine/metadata/zookeeper/c_client.h"
#include "tests/engine/metadata/session_driver.h"
#include "tests/engine/metadata/zookeeper_backend.h"
#include "tests/support/coroutine_test.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;
using testing::_;
using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr auto kDirect = ClusterBackend::Route::kSound;
constexpr auto kProxied = ClusterBackend::Route::kFaulty;

TEST(ZooKeeper, OnlyACommitMakesTheRoot) {
  ZooKeeperBackend whole(kAmpleTimeout, "");
  const std::string root = ZooKeeperBackend::new_root();
  ZooKeeperBackend rooted(kAmpleTimeout, root);
  SessionDriver outside(whole, kDirect);
  SessionDriver inside(rooted, kDirect);
  EXPECT_THAT(inside.list(""), IsOkAnd(IsEmpty()));
  EXPECT_THAT(inside.watch_names("/t"), IsOkAnd(IsEmpty()));
  EXPECT_THAT(inside.watch("/a"), FailsWith(ErrorCode::kNotFound));
  EXPECT_THAT(outside.commit({{root, {}, {}}}), IsOk());

  ASSERT_THAT(inside.commit({{"/a", "one", {}}}), IsOk());
  EXPECT_THAT(outside.commit({{root, {}, {}}}), FailsWith(ErrorCode::kConflict));
  EXPECT_THAT(outside.get(root + "/a"), IsOkAnd(FieldsAre(root + "/a", "one", 0, false)));
}

TEST(ZooKeeper, WithoutARootTheServersOwnNodeIsNoKey) {
  ZooKeeperBackend backend(kAmpleTimeout, "");
  SessionDriver driver(backend, kDirect);
  EXPECT_THAT(driver.watch_names(""), IsOkAnd(IsEmpty()));
  ASSERT_THAT(driver.commit({ephemeral("/a")}), IsOk());
  EXPECT_THAT(driver.hints(), IsOkAnd(FieldsAre(IsEmpty(), ElementsAre(""), false)));
  EXPECT_THAT(driver.list(""), IsOkAnd(ElementsAre(FieldsAre("/a", "here", 0, true))));
}

TEST(ZooKeeper, AnEmptyParentGoesAndIsMadeAgain) {
  ZooKeeperBackend backend(kAmpleTimeout);
  SessionDriver driver(backend, kDirect);
  ASSERT_THAT(driver.commit({{"/t/a", "", {}}}), IsOk());
  ASSERT_THAT(driver.watch("/t"), FailsWith(ErrorCode::kNotFound));
  ASSERT_THAT(driver.commit({{"/t/a", {}, 0}}), IsOk());
  EXPECT_THAT(driver.hints(), IsOkAnd(FieldsAre(ElementsAre("/t"), IsEmpty(), false)));
  EXPECT_THAT(driver.commit({{"/t", {}, {}}}), IsOk());
  EXPECT_THAT(driver.commit({{"/t/a", "", {}}}), IsOk());
}

TEST(ZooKeeper, WhatItCannotHoldIsRefusedByName) {
  ZooKeeperBackend backend(kAmpleTimeout, '/' + std::string(1000, 'r'));
  SessionDriver driver(backend, kDirect);
  EXPECT_THAT(driver.get("/a//b"), FailsWith(ErrorCode::kInvalidArgument, "/a//b"));
  const std::vector<MetadataChange> checks(1000, MetadataChange::check("/a", 0));
  EXPECT_THAT(driver.commit(checks), FailsWith(ErrorCode::kTooLarge, "shorter chroot"));
}

TEST(ZooKeeper, ARootThatMayOnlyBeReadIsNamed) {
  const std::string root = ZooKeeperBackend::new_root();
  ZooKeeperBackend backend(kAmpleTimeout, root + "/cluster");
  SessionDriver driver(backend, kDirect);
  const std::string address = fmt::format("127.0.0.1:{}", ZooKeeperServer::shared().port());
  zhandle_t* const other = zookeeper_init(address.c_str(), nullptr, 20'000, nullptr, nullptr, 0);
  EXPECT_EQ(zoo_create(other, root.c_str(), "", 0, &ZOO_READ_ACL_UNSAFE, 0, nullptr, 0), ZOK);
  zookeeper_close(other);

  EXPECT_THAT(driver.commit({{"/t/a", "", {}}}),
              FailsWith(ErrorCode::kPermissionDenied, "denies access to " + root + "/cluster;"));
  EXPECT_THAT(driver.list("/t"), IsOkAnd(IsEmpty()));
}

// The name is malformed, so no name server is asked.
TEST(ZooKeeper, ANameThatCannotBeResolvedIsReported) {
  const Logger logger;
  const auto runtime = start_uring_runtime({.shard_count = 1}, logger).value();
  const auto service = zookeeper_service({.servers = {{"no..name", 2181}}}, kAmpleTimeout);
  const Instant deadline = std::chrono::steady_clock::now() + 1s;
  EXPECT_THAT(runtime->block_on(service->connect(*runtime->shards()[0], deadline)),
              FailsWith(ErrorCode::kUnavailable, "no..name:2181 is out of reach: no name"));
}

TEST(ZooKeeper, AThreadThatCannotStartIsReported) {
  const Logger logger;
  const auto runtime = start_uring_runtime({.shard_count = 1}, logger).value();
  const auto service = zookeeper_service({.servers = {{"no..name", 2181}}}, kAmpleTimeout);
  pthread_attr_t attributes;
  size_t usual = 0;
  ASSERT_EQ(pthread_getattr_default_np(&attributes), 0);
  ASSERT_EQ(pthread_attr_getstacksize(&attributes, &usual), 0);
  const auto give_new_threads = [&](size_t stack_bytes) {
    EXPECT_EQ(pthread_attr_setstacksize(&attributes, stack_bytes), 0);
    EXPECT_EQ(pthread_setattr_default_np(&attributes), 0);
  };

  give_new_threads(size_t{1} << 60);
  const Instant deadline = std::chrono::steady_clock::now() + 1s;
  EXPECT_THAT(runtime->block_on(service->connect(*runtime->shards()[0], deadline)),
              FailsWith(ErrorCode::kNoThreads, "ulimit -u"));
  give_new_threads(usual);
  pthread_attr_destroy(&attributes);
}

TEST(ZooKeeper, AnotherTimeoutThanWasAskedForIsReportedOnce) {
  ZooKeeperBackend backend(ZooKeeperServer::kSessionTimeoutMax + 1s);
  for (const auto route : {kDirect, kProxied, kProxied}) {
    ASSERT_THAT(backend.connect(route), IsOk());
  }
  EXPECT_THAT(backend.lines(),
              ElementsAre(AllOf(HasSubstr("30000 ms instead of 31000 ms"), HasSubstr("tickTime"))));
}

TEST(ZooKeeper, ASilentServerIsNamed) {
  ZooKeeperBackend backend(kAmpleTimeout);
  backend.set_reachable(false);
  EXPECT_THAT(backend.connect(kProxied, 100ms),
              FailsWith(ErrorCode::kUnavailable, "ZooKeeper at 127.0.0.1:"));
}

TEST(ZooKeeper, ALostConnectionIsLoggedButNotToStderr) {
  ZooKeeperBackend backend(kAmpleTimeout);
  testing::internal::CaptureStderr();
  SessionDriver driver(backend, kProxied);
  backend.lose_next_reply();
  driver.catch_up();
  EXPECT_THAT(driver.hints(), IsOk());
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_THAT(backend.lines(), ElementsAre(HasSubstr("lost the connection to ZooKeeper at"),
                                           HasSubstr("reconnected to ZooKeeper at")));
}

TEST(ZooKeeper, TheClientsThreadsKeepOffTheShardsCpu) {
  const std::vector<int> cpus = allowed_cpus();
  if (cpus.size() < 2) {
    GTEST_SKIP() << "there is no other CPU";
  }
  ZooKeeperBackend backend(kAmpleTimeout);
  ASSERT_THAT(backend.connect(kDirect), IsOk());
  int threads = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(thread.path() / "comm") >> name;
    cpu_set_t allowed{};
    if (name == "zookeeper" &&
        ::sched_getaffinity(std::stoi(thread.path().filename()), sizeof(allowed), &allowed) == 0) {
      ++threads;
      EXPECT_FALSE(CPU_ISSET(cpus.front(), &allowed));
    }
  }
  EXPECT_GE(threads, 3);
}

Task<Result<void>> watch_missing(ClusterSession& session, std::string key) {
  const Result<MetadataEntry> entry = co_await session.watch(std::move(key));
  co_return entry || entry.error().code == ErrorCode::kNotFound ? Result<void>{} : entry.error();
}

Task<Result<void>> watch_many_long_keys(Scheduler& scheduler, ClusterSession& session) {
  FanOut watching(scheduler);
  for (int index = 0; index < 1200; ++index) {
    watching.spawn(watch_missing(session, fmt::format("/{:01000}", index)));
  }
  co_return co_await watching.finish();
}

TEST(ZooKeeper, MoreWatchesThanFitInAPacketDoNotPreventReconnecting) {
  ZooKeeperBackend backend(kAmpleTimeout);
  SessionDriver driver(backend, kProxied);
  Runtime& runtime = backend.runtime();
  Scheduler& scheduler = runtime.shards()[0]->scheduler;
  ASSERT_THAT(runtime.block_on(watch_many_long_keys(scheduler, driver.session)), IsOk());
  backend.lose_next_reply();
  driver.catch_up();
  EXPECT_THAT(driver.hints(), IsOkAnd(FieldsAre(_, _, true)));
  // The client may have been quicker than the shard once.
  std::ignore = driver.list("");
  EXPECT_THAT(driver.list(""), IsOk());
}

}  // namespace
}  // namespace millrace
