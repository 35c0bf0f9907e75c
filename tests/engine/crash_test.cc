#include <cstdlib>

#include "tests/engine/workload.h"
#include "tests/support/matchers.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kSeedsByDefault = 12;
constexpr int kLivesPerSeed = 4;

/// MILLRACE_SEEDS asks for a longer run.
uint64_t seed_count() {
  const char* const text = std::getenv("MILLRACE_SEEDS");
  return text == nullptr ? kSeedsByDefault : std::stoull(text);
}

/// The files that a crash left, and what had been promised by then.
struct Remains {
  sim::Filesystem files;
  Model model;
};

/// One node's life from recovery to a clean stop. It is never interrupted: the crashes are images
/// taken along the way.
class Life {
 public:
  Life(uint64_t seed, Remains start)
      : random_(seed),
        model_(std::move(start.model)),
        node_(random_.next(), some_settings(), std::move(start.files)) {}

  /// Recovers, and checks the outcome against the model. Leaves two crashes.
  Result<void> recover() {
    crash_somewhere();
    MR_TRY(node_.start({.shard_count = random_.between(1, 3),
                        .shard_memory_bytes = random_.one_in(3) ? kMiB : 64 * kMiB}));
    keep_crash();
    const auto retries = model_.compare(node_);
    MR_TRY(retries);
    for (const Write& write : *retries) {
      const auto offset = node_.append(write);
      MR_TRY(offset);
      MR_TRY(model_.acknowledged(write, *offset));
    }
    crashes.push_back(crash_now());
    return {};
  }

  /// Works and stops, in one life of four on a disk that fails. Leaves four more crashes.
  Result<void> work() {
    if (random_.one_in(4)) {
      node_.files.fail_write_or_sync(random_.below(100));
    }
    crash_somewhere();
    MR_TRY(Workload(node_, model_, random_.next()).run());
    node_.world.run_for(random_.between(0ms, 150ms));
    MR_TRY(check_no_false_alarm());
    keep_crash();
    crashes.push_back(crash_now());

    crash_somewhere();
    if (const Result<void> stopped = node_.stop(); node_.files.failures() == 0) {
      MR_TRY(stopped);
    }
    keep_crash();
    crashes.push_back(crash_now());
    return {};
  }

  std::vector<Remains> crashes;

 private:
  std::vector<SettingValue> some_settings() {
    const auto one_of = [&](std::vector<std::string> values) {
      return values[random_.below(values.size())];
    };
    return {{"io.mode", one_of({"direct", "direct", "buffered"})},
            {"journal.bytes", one_of({"1MiB", "1MiB", "2MiB"})},
            {"journal.bypass.bytes", one_of({"0", "4KiB", "32KiB", "256KiB", "1MiB"})},
            {"checkpoint.interval.ms", one_of({"3", "20", "30000"})},
            {"log.retention.check.interval.ms", one_of({"2", "20", "300000"})},
            {"log.cleaner.backoff.ms", one_of({"2", "20"})},
            {"scrub.interval.ms", one_of({"5", "86400000"})},
            {"tail.cache.bytes", one_of({"0", "128KiB", "32MiB"})},
            {"log.index.interval.bytes", one_of({"0", "4KiB", "64KiB"})}};
  }

  Result<void> check_no_false_alarm() {
    for (const std::string& complaint : node_.runtime().complaints()) {
      if (complaint.find("unfinished write") == std::string::npos && node_.files.failures() == 0) {
        return Error{ErrorCode::kCorrupt, complaint};
      }
    }
    return {};
  }

  Remains crash_now() {
    const auto kind = random_.one_in(3) ? sim::Crash::kProcessKilled : sim::Crash::kPowerCut;
    Remains remains{node_.files.crash_image(kind, random_.next()), model_};
    if (kind == sim::Crash::kPowerCut || node_.files.failures() > 0) {
      remains.model.unsynced_writes_may_be_lost();
    }
    return remains;
  }

  /// Each operation from now until keep_crash() is as likely as any other to be the one.
  void crash_somewhere() {
    node_.files.before_each([this, seen = uint64_t{0}](const sim::Operation&) mutable {
      if (random_.one_in(++seen)) {
        candidate_ = crash_now();
      }
    });
  }

  void keep_crash() {
    node_.files.before_each({});
    if (candidate_) {
      crashes.push_back(*std::exchange(candidate_, std::nullopt));
    }
  }

  sim::SeededRandom random_;
  Model model_;
  std::optional<Remains> candidate_;
  TestNode node_;
};

/// Lives that each start from a crash of the one before. Every other crash is recovered too.
Result<void> live_through_crashes(uint64_t seed, bool writes_sync) {
  sim::SeededRandom random(seed);
  Remains start;
  start.files.writes_sync = writes_sync;
  for (int number = 0; number < kLivesPerSeed; ++number) {
    Life life(random.next(), std::move(start));
    MR_TRY(life.recover());
    MR_TRY(life.work());

    const size_t heir = random.below(life.crashes.size());
    start = std::move(life.crashes[heir]);
    for (size_t crash = 0; crash < life.crashes.size(); ++crash) {
      if (crash != heir) {
        MR_TRY(Life(random.next(), std::move(life.crashes[crash])).recover());
      }
    }
  }
  return Life(random.next(), std::move(start)).recover();
}

using Crashes = testing::TestWithParam<uint64_t>;
INSTANTIATE_TEST_SUITE_P(Seed, Crashes, testing::Range(uint64_t{0}, seed_count()));

TEST_P(Crashes, NothingAcknowledgedOrReadIsLostChangedOrReordered) {
  EXPECT_THAT(live_through_crashes(GetParam(), true), IsOk());
}

TEST(CrashControl, WithoutTheSyncOfAcknowledgedWritesRecordsAreLost) {
  std::vector<Result<void>> outcomes;
  outcomes.reserve(kSeedsByDefault);
  for (uint64_t seed = 0; seed < kSeedsByDefault; ++seed) {
    outcomes.push_back(live_through_crashes(seed, false));
  }
  EXPECT_THAT(outcomes, testing::Contains(FailsWith(ErrorCode::kCorrupt, "is lost")));
}

}  // namespace
}  // namespace millrace
