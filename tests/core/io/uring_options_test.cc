#include <sched.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "core/io/uring/polling_check.h"
#include "core/io/uring/uring_runtime.h"
#include "core/runtime/gate.h"
#include "tests/support/coroutine_test.h"
#include "tests/support/scratch_directory.h"

namespace millrace {
namespace {

/// The rest of the first line of `path` that starts with `label`.
std::string line_after(const std::filesystem::path& path, std::string_view label) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(label)) {
      return line.substr(label.size());
    }
  }
  return "";
}

/// Each of this process's threads whose name starts so, as "NAME on CPUS".
std::vector<std::string> threads_called(std::string_view prefix) {
  std::vector<std::string> found;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    if (const std::string name = line_after(task.path() / "comm", ""); name.starts_with(prefix)) {
      found.push_back(name + " on " + line_after(task.path() / "status", "Cpus_allowed_list:\t"));
    }
  }
  return found;
}

/// While an earlier test's threads are still leaving, a listing may show them, or skip others.
void expect_threads(std::string_view prefix,
                    const testing::Matcher<std::vector<std::string>>& wanted) {
  std::vector<std::string> found = threads_called(prefix);
  for (int attempt = 0; attempt < 5000 && !wanted.Matches(found); ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    found = threads_called(prefix);
  }
  EXPECT_THAT(found, wanted);
}

class UringOptions : public testing::Test {
 public:
  static constexpr size_t kTransfers = 40;

  ShardContext& start(RuntimeOptions options) {
    runtime = start_uring_runtime(std::move(options), logger).value();
    return *runtime->shards()[0];
  }

  ScratchDirectory scratch;
  Logger logger;
  std::unique_ptr<Runtime> runtime;
};

Task<> write_and_note(File& file, Bytes block, size_t number, std::vector<size_t>& finished) {
  const std::array parts{block};
  CO_EXPECT_OK(co_await file.write_at(number * kBlockBytes, parts, Sync::kYes));
  finished.push_back(number);
}

Task<> read_and_note(File& file, size_t number, std::vector<size_t>& finished) {
  std::array<std::byte, 1> byte{};
  CO_EXPECT_OK(co_await file.read_at(0, byte));
  finished.push_back(number);
}

/// Starts synced writes to one file in turn with reads of an empty one, which are far quicker.
Task<> race_transfers(ShardContext& shard, std::string directory, std::vector<size_t>& finished) {
  const OpenOptions direct{.mode = OpenMode::kCreate, .direct = true};
  const OpenOptions buffered{.mode = OpenMode::kCreate};
  const std::string slow_path = directory + "/slow";
  const std::string quick_path = directory + "/quick";
  const auto slow = co_await shard.disk.open(slow_path, direct);
  const auto quick = co_await shard.disk.open(quick_path, buffered);
  const Buffer block = shard.buffers.allocate(kBlockBytes);
  Gate gate(shard.scheduler);
  for (size_t number = 0; number < UringOptions::kTransfers; number += 2) {
    gate.spawn(write_and_note(*slow.value(), block.bytes(), number, finished));
    gate.spawn(read_and_note(*quick.value(), number + 1, finished));
  }
  co_await gate.drain();
}

TEST_F(UringOptions, NoTransferOvertakesAsManyOthersAsTheDepth) {
  for (const size_t depth : {1, 3}) {
    ShardContext& shard = start({.shard_count = 1, .io_depth = depth});
    std::vector<size_t> finished;
    runtime->block_on(race_transfers(shard, scratch.path(), finished));
    ASSERT_EQ(finished.size(), kTransfers);
    for (size_t place = 0; place < kTransfers; ++place) {
      EXPECT_LT(finished[place], place + depth);
    }
  }
}

TEST_F(UringOptions, ThePolledRingTakesTheDirectTransfersAndNothingElse) {
  ShardContext& shard = start({.shard_count = 1, .io_poll = IoPoll::kCompletions});
  std::vector<size_t> finished;
  runtime->block_on(race_transfers(shard, scratch.path(), finished));
  std::vector<std::string> submitted;
  for (const auto& descriptor : std::filesystem::directory_iterator("/proc/self/fdinfo")) {
    submitted.push_back(line_after(descriptor.path(), "SqTail:\t"));
  }
  EXPECT_THAT(submitted, testing::Contains(std::to_string(kTransfers / 2)));
}

TEST_F(UringOptions, OnlyAShardsOwnThreadHasItsName) {
  const int cpu = allowed_cpus().front();
  start({.cpus = {cpu}, .shard_count = 2});
  expect_threads("shard-", testing::UnorderedElementsAre(fmt::format("shard-0 on {}", cpu),
                                                         fmt::format("shard-1 on {}", cpu)));
}

TEST_F(UringOptions, ASubmittingThreadGetsTheCpuThatNoShardHas) {
  const std::vector<int> cpus{allowed_cpus().front(), allowed_cpus().back()};
  start({.cpus = cpus, .shard_count = 1, .io_poll = IoPoll::kSubmissions});
  expect_threads("iou-sqp-", testing::Contains(testing::EndsWith(fmt::format(" on {}", cpus[1]))));
}

TEST_F(UringOptions, ASubmittingThreadThatCannotStartIsExplained) {
  const RuntimeOptions options{.cpus = {allowed_cpus().front(), CPU_SETSIZE - 1},
                               .shard_count = 1,
                               .io_poll = IoPoll::kSubmissions};
  const auto started = start_uring_runtime(options, logger);
  ASSERT_FALSE(started);
  EXPECT_THAT(started.error().message, testing::HasSubstr("set io.poll=off"));
}

TEST_F(UringOptions, PollingIsRefusedOnAFilesystemWithoutIt) {
  const RuntimeOptions options{
      .shard_count = 1, .io_poll = IoPoll::kCompletions, .directories = {"/dev/shm/not/yet/made"}};
  const auto started = start_uring_runtime(options, logger);
  ASSERT_FALSE(started);
  EXPECT_THAT(started.error().message,
              testing::HasSubstr("the filesystem of /dev/shm/not/yet/made has no polled I/O"));
}

TEST_F(UringOptions, PollingNeedsPollQueuesOnTheDriveOrOnThatOfThePartition) {
  namespace fs = std::filesystem;
  const std::string sysfs = scratch.path("sys");
  const auto check = [&] { return check_polling(scratch.path("not/yet/made"), sysfs); };
  if (check().error().message.find("has no polled I/O") != std::string::npos) {
    GTEST_SKIP() << "this filesystem has no polled I/O";
  }
  EXPECT_THAT(check(), FailsWith(ErrorCode::kUnsupported, "mount sysfs"));

  struct stat status{};
  ASSERT_EQ(::stat(scratch.path().c_str(), &status), 0);
  const std::string link =
      fmt::format("{}/dev/block/{}:{}", sysfs, major(status.st_dev), minor(status.st_dev));
  for (const char* const folder : {"/dev/block", "/drive/queue", "/drive/partition"}) {
    fs::create_directories(sysfs + folder);
  }
  for (const char* const device : {"/drive", "/drive/partition"}) {
    fs::create_directory_symlink(sysfs + device, link);
    std::ofstream(sysfs + "/drive/queue/io_poll") << "0\n";
    EXPECT_THAT(check(), FailsWith(ErrorCode::kUnsupported, "nvme.poll_queues"));
    std::ofstream(sysfs + "/drive/queue/io_poll") << "1\n";
    EXPECT_THAT(check(), IsOk());
    fs::remove(link);
  }
}

}  // namespace
}  // namespace millrace
