#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/io/small_files.h"
#include "core/io/uring/uring_runtime.h"
#include "tests/support/coroutine_test.h"
#include "tests/support/scratch_directory.h"

namespace millrace {

/// A fixture for tests that the simulator and the real runtime must both pass.
class AnyRuntime : public testing::TestWithParam<std::string> {
 public:
  static constexpr size_t kShards = 3;

  AnyRuntime() {
    if (GetParam() == "Simulated") {
      simulation_.emplace(1, sim::SimOptions{.shard_count = kShards});
    } else {
      scratch_.emplace();
      RuntimeOptions options{.shard_count = kShards};
      if (GetParam() == "DepthOne") {
        options.io_depth = 1;
      } else if (GetParam() == "Sqpoll") {
        options.io_poll = IoPoll::kSubmissions;
      } else if (GetParam() == "Iopoll") {
        options.io_poll = IoPoll::kCompletions;  // With no directory to check, any drive will do.
      }
      real_ = start_uring_runtime(options, logger_).value();
    }
  }

  Runtime& runtime() { return real_ ? *real_ : simulation_->runtime; }
  ShardContext& shard(uint32_t id) { return *runtime().shards()[id]; }

  /// Of `name` in a directory that starts empty.
  [[nodiscard]] std::string path(std::string_view name) const {
    return join_path(scratch_ ? scratch_->path() : "/", name);
  }

 private:
  Logger logger_;
  std::optional<sim::Simulation> simulation_;
  std::optional<ScratchDirectory> scratch_;
  std::unique_ptr<Runtime> real_;
};

}  // namespace millrace

/// Further arguments name more kinds: "DepthOne" and "Iopoll", which differ only for files.
#define RUN_ON_EVERY_RUNTIME(Fixture, ...)                                                   \
  INSTANTIATE_TEST_SUITE_P(                                                                  \
      , Fixture, testing::Values("Simulated", "Uring", "Sqpoll" __VA_OPT__(, ) __VA_ARGS__), \
      [](const auto& kind) { return kind.param; })
