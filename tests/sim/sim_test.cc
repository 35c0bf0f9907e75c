#include <set>

#include "core/io/small_files.h"
#include "core/runtime/gate.h"
#include "tests/support/coroutine_test.h"

namespace millrace::sim {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::UnorderedElementsAre;

constexpr size_t kSector = StoredFile::kSectorBytes;

/// A sector for each letter.
std::string sectors(std::string_view letters) {
  std::string bytes;
  for (const char letter : letters) {
    bytes.append(kSector, letter);
  }
  return bytes;
}

Task<Result<void>> write_bytes(File& file, uint64_t position, std::string bytes, Sync sync) {
  const std::array parts{as_bytes(bytes)};
  co_return co_await file.write_at(position, parts, sync);
}

Task<> expect_success(Task<Result<void>> operation) {
  CO_EXPECT_OK(co_await operation);
}

/// Starts with a durable file /f that holds two sectors of 'o'.
class SimulatedDisk : public testing::Test {
 protected:
  SimulatedDisk() {
    node.files.put("/f", sectors("oo"));
    file = node.runtime.block_on(disk.open("/f", {OpenMode::kWrite})).value();
  }

  void run(Task<Result<void>> operation) {
    node.runtime.block_on(expect_success(std::move(operation)));
  }
  Task<Result<void>> write(size_t sector, std::string_view letters, Sync sync = Sync::kNo) {
    return write_bytes(*file, sector * kSector, sectors(letters), sync);
  }

  /// Each file's name and a letter for each of its sectors, with '_' for zeros.
  static std::string describe(const Filesystem& files) {
    std::string text;
    for (const std::string& name : files.list("/")) {
      text += (text.empty() ? "" : " ") + name + "=";
      const std::string bytes = files.read(name);
      for (size_t start = 0; start < bytes.size(); start += kSector) {
        EXPECT_EQ(bytes.substr(start, kSector), std::string(kSector, bytes[start]));
        text += bytes[start] == 0 ? '_' : bytes[start];
      }
    }
    return text;
  }

  static std::set<std::string> outcomes(const Filesystem& files, Crash crash = Crash::kPowerCut) {
    std::set<std::string> seen;
    for (uint64_t seed = 0; seed < 300; ++seed) {
      seen.insert(describe(files.crash_image(crash, seed)));
    }
    return seen;
  }

  Simulation node;
  Disk& disk = node.runtime.shard().disk;
  std::unique_ptr<File> file;
};

TEST_F(SimulatedDisk, AnUnsyncedWriteIsKeptDroppedOrTornUntilItIsSynced) {
  run(write(0, "ab"));
  EXPECT_THAT(outcomes(node.files), UnorderedElementsAre("f=ab", "f=oo", "f=ao", "f=ob"));
  run(file->sync());
  EXPECT_THAT(outcomes(node.files), ElementsAre("f=ab"));
}

TEST_F(SimulatedDisk, ASyncedWriteCoversOnlyItselfAndTheSizeThatReachesIt) {
  run(write(2, "a"));
  run(write(3, "b", Sync::kYes));
  EXPECT_THAT(outcomes(node.files), UnorderedElementsAre("f=ooab", "f=oo_b"));
}

TEST_F(SimulatedDisk, ASyncDoesNotCoverAWriteThatFinishedAfterItStarted) {
  Gate gate(node.runtime.shard().scheduler);
  gate.spawn(expect_success(write(0, "a")));
  gate.spawn(expect_success(file->sync()));
  node.runtime.block_on(gate.drain());
  EXPECT_THAT(outcomes(node.files), UnorderedElementsAre("f=ao", "f=oo"));
}

TEST_F(SimulatedDisk, UnsyncedSizesMayBeUndone) {
  run(file->truncate(kSector));
  run(file->allocate(0, 3 * kSector));
  EXPECT_THAT(outcomes(node.files), UnorderedElementsAre("f=oo", "f=o", "f=oo_", "f=o__"));
}

TEST_F(SimulatedDisk, NamesMayBeUndoneUntilTheirDirectoryIsSynced) {
  run(write_file(disk, "/g", sectors("n")));
  run(disk.rename("/g", "/f"));
  EXPECT_THAT(outcomes(node.files), UnorderedElementsAre("f=oo", "f=oo g=n", "f=n"));
  run(disk.sync_directory("/"));
  run(disk.remove_file("/f"));
  EXPECT_THAT(outcomes(node.files), UnorderedElementsAre("f=n", ""));
}

TEST_F(SimulatedDisk, AKillKeepsFinishedWorkWithoutMakingItDurable) {
  run(write(0, "a"));
  run(disk.rename("/f", "/g"));
  EXPECT_THAT(outcomes(node.files, Crash::kProcessKilled), ElementsAre("g=ao"));
  EXPECT_THAT(outcomes(node.files.crash_image(Crash::kProcessKilled, 1)),
              UnorderedElementsAre("f=oo", "f=ao", "g=oo", "g=ao"));
}

TEST_F(SimulatedDisk, AWriteInFlightIsPartlyDoneEvenIfItAskedForASync) {
  node.files.before_each([&](const Operation&) {
    const auto partly = UnorderedElementsAre("f=ab", "f=oo", "f=ao", "f=ob");
    EXPECT_THAT(outcomes(node.files, Crash::kProcessKilled), partly);
    EXPECT_THAT(outcomes(node.files, Crash::kPowerCut), partly);
  });
  run(write(0, "ab", Sync::kYes));
  EXPECT_EQ(node.files.operations(), 2);
  EXPECT_EQ(describe(node.files), "f=ab") << "the original notices no image";
}

TEST_F(SimulatedDisk, ARetriedSyncSucceedsButDoesNotBringLostWritesBack) {
  const std::string letters(20, 'a');
  for (size_t sector = 0; sector < letters.size(); ++sector) {
    run(write(sector, "a"));
  }
  node.files.fail_write_or_sync(0);
  EXPECT_THAT(node.runtime.block_on(file->sync()), FailsWith(ErrorCode::kIo, "/f"));
  run(file->sync());
  EXPECT_EQ(describe(node.files), "f=" + letters);
  run(file->drop_cache());
  EXPECT_NE(describe(node.files), "f=" + letters);
  EXPECT_THAT(outcomes(node.files), ElementsAre(describe(node.files)));
}

TEST_F(SimulatedDisk, ReplacingASmallFileIsAtomicAndThenDurable) {
  std::set<std::string> seen;
  node.files.before_each([&](const Operation&) {
    for (const std::string& outcome : outcomes(node.files)) {
      seen.insert(outcome.substr(0, outcome.find(' ')));
    }
  });
  run(replace_file(disk, "/f", sectors("new")));
  EXPECT_THAT(seen, UnorderedElementsAre("f=oo", "f=new"));
  EXPECT_THAT(outcomes(node.files), ElementsAre("f=new"));
}

TEST_F(SimulatedDisk, MadeDirectoriesAreDurableAtEveryLevelEvenAfterAnInterruptedAttempt) {
  run(disk.make_directory("/a"));
  run(make_directories(disk, "/a/b/c"));
  for (uint64_t seed = 0; seed < 20; ++seed) {
    EXPECT_TRUE(node.files.crash_image(Crash::kPowerCut, seed).exists("/a/b/c"));
  }
}

using SimulatedDiskDeathTest = SimulatedDisk;

TEST_F(SimulatedDiskDeathTest, BrokenRulesEndTheProcess) {
  Gate gate(node.runtime.shard().scheduler);
  const auto start_writing = [&](size_t sector) {
    gate.spawn(expect_success(write(sector, "ab")));
  };
  EXPECT_DEATH((start_writing(0), start_writing(1)), "writes in flight overlap");
  EXPECT_DEATH((start_writing(0), file.reset()), "closed with an operation in flight");

  std::string bytes = "before";
  const std::array parts{as_bytes(bytes)};
  node.files.before_each([&](const Operation&) { bytes[0] = 'B'; });
  EXPECT_DEATH(run(file->write_at(0, parts, Sync::kNo)), "buffer changed");

  file = node.runtime.block_on(disk.open("/f", {OpenMode::kWrite, true})).value();
  EXPECT_DEATH(run(write(0, "a")), "not aligned");
}

Task<> wait_until(Scheduler& scheduler, Instant deadline) {
  co_await scheduler.sleep_until(deadline);
}

TEST(WorldDeathTest, HangsAndStrayUsesEndTheProcess) {
  Simulation node(7, {.shard_count = 2});
  Scheduler& scheduler = node.runtime.shard().scheduler;
  EXPECT_DEATH(node.runtime.block_on(wait_until(scheduler, kNever)), "deadlock.*seed 7");
  EXPECT_DEATH(node.runtime.block_on(wait_until(scheduler, node.world.now() + 2h)), "patience");
  EXPECT_DEATH(
      node.runtime.block_on(expect_success(node.runtime.shard(1).disk.sync_directory("/"))),
      "does not own it");
}

/// The order and times of the operations of writers that race on three shards.
std::vector<std::pair<std::string, Instant>> history(uint64_t seed) {
  Simulation node(seed, {.shard_count = 3});
  std::vector<std::pair<std::string, Instant>> events;
  node.files.before_each(
      [&](const Operation& operation) { events.emplace_back(operation.path, node.world.now()); });
  ShardContext& first = node.runtime.shard();
  Gate gate(first.scheduler);
  for (size_t writer = 0; writer < 9; ++writer) {
    ShardContext& shard = node.runtime.shard(writer % 3);
    gate.spawn(first.mailbox.run_on(
        shard.id, expect_success(replace_file(shard.disk, std::to_string(writer), "text"))));
  }
  node.runtime.block_on(gate.drain());
  return events;
}

TEST(World, TheSeedDecidesEverything) {
  EXPECT_EQ(history(1), history(1));
  EXPECT_NE(history(1), history(2));
}

}  // namespace
}  // namespace millrace::sim
