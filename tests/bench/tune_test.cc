#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "bench/tune/advice.h"
#include "bench/tune/segments.h"
#include "core/settings/loader.h"
#include "tests/support/matchers.h"

namespace millrace::bench {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::HasSubstr;
using testing::Pair;

/// A machine in virtual time whose true figures are known, seen through seeded noise.
class ModelRig final : public Rig {
 public:
  using Model = std::function<double(double batch_kib, double bypass_kib)>;

  ModelRig(Model mb_per_s, uint64_t seed) : mb_per_s_(std::move(mb_per_s)), random_(seed) {}

  [[nodiscard]] const Setup& setup() const override { return setup_; }
  [[nodiscard]] uint64_t room_bytes() const override { return room; }
  void probe(Duration /*time*/) override {}

  /// Twenty batches are in flight, and the p99 is twice the time that they take.
  [[nodiscard]] Outcome truth(const Trial& trial) const {
    const auto batch = static_cast<double>(trial.workload.batch_bytes);
    const double rate =
        mb_per_s_(batch / kKiB, std::stod(*trial.setting("journal.bypass.bytes")) / kKiB);
    return {rate, 40 * batch / rate, 1};
  }

  Result<RunReport> run(const Trial& trial) override {
    time += trial.workload.warmup + trial.workload.duration + 700ms;
    std::lognormal_distribution<double> noise(0, 0.04);
    const Outcome outcome = truth(trial);
    const bool rolls = trial.workload.course == Course::kRetention;
    const double gain = rolls && trial.setting("segment.bytes") == "67108864" ? gain_at_64_mib : 1;
    const auto p99 = static_cast<uint64_t>(outcome.p99_us * noise(random_));
    RunReport run{.workload = trial.workload,
                  .produce = {.records = 1,
                              .mb_per_s = outcome.mb_per_s * gain * noise(random_),
                              .latency_us = Latency{.p99 = p99},
                              .histogram_us = {{p99, 1}}},
                  .server_cpu_s_per_gb = 1,
                  .usage = {.seconds = 2}};
    run.usage.shards.push_back(
        {.counts = {{"appended_bytes", static_cast<uint64_t>(2e6 * run.produce.mb_per_s)},
                    {"rolled_segments", rolls},
                    {"deleted_segments", rolls}}});
    return run;
  }

  Tuning tune_for(std::optional<Duration> max_p99 = {}, Trial trial = {}) {
    fit_run_times(3min, trial.workload);
    Tuning tuning(Space::around(trial).value(), Goal::of(trial.workload, max_p99));
    const Instant deadline = time + 3min;
    EXPECT_THAT(tune(*this, [this] { return time; }, deadline, Logger(), tuning), IsOk());
    EXPECT_LE(time, deadline);
    return tuning;
  }

  Instant time{};
  uint64_t room = 100 * kGiB;
  double gain_at_64_mib = 1;

 private:
  Model mb_per_s_;
  std::mt19937_64 random_;
  Setup setup_;
};

/// Larger batches spread the cost of a flush, and the journal suits only the small ones.
double hilly(double batch_kib, double bypass_kib) {
  const bool is_direct = batch_kib >= bypass_kib;
  return is_direct ? 1500 * batch_kib / (batch_kib + 40) : 600 * batch_kib / (batch_kib + 8);
}

double best_of_grid(const ModelRig& rig, const Space& space, double max_p99_us) {
  double best = 0;
  Point point = space.defaults();
  for (point[0] = 0; point[0] < space.knobs[0].choices.size(); ++point[0]) {
    for (point[2] = 0; point[2] < space.knobs[2].choices.size(); ++point[2]) {
      const Outcome outcome = rig.truth(space.trial_at(point));
      best = outcome.p99_us <= max_p99_us ? std::max(best, outcome.mb_per_s) : best;
    }
  }
  return best;
}

TEST(Tuner, ComesWithinATenthOfTheBestOfTheGridAndPredictsIt) {
  for (const Duration max_p99 : {Duration(1s), Duration(6ms)}) {
    for (uint64_t seed = 0; seed < 10; ++seed) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", p99 " << max_p99 / 1ms);
      ModelRig rig(hilly, seed);
      const Tuning tuning = rig.tune_for(max_p99);
      const Outcome truth = rig.truth(tuning.space.trial_at(tuning.chosen));
      const auto limit_us = static_cast<double>(max_p99 / 1us);
      EXPECT_GE(truth.mb_per_s, 0.9 * best_of_grid(rig, tuning.space, limit_us));
      EXPECT_LE(truth.p99_us, limit_us);
      const auto [least, most] = tuning.evidence.spread(tuning.confirmed, Quantity::kThroughput);
      EXPECT_TRUE(least < truth.mb_per_s && truth.mb_per_s < most);
    }
  }
}

TEST(Tuner, SeldomTakesNoiseForAGain) {
  int changes = 0;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const Tuning tuning = ModelRig([](double, double) { return 500; }, seed).tune_for();
    if (tuning.chosen == tuning.space.defaults()) {
      EXPECT_THAT(verdict_of(tuning), Contains(HasSubstr("Keep the defaults")));
    } else {
      ++changes;
    }
  }
  EXPECT_LE(changes, 1);
}

TEST(Tuner, SaysSoIfNothingMeetsTheP99) {
  const Tuning tuning = ModelRig(hilly, 1).tune_for(100us);
  EXPECT_FALSE(tuning.holds());
  EXPECT_THAT(verdict_of(tuning), Contains(HasSubstr("No settings were found that meet the p99")));
  EXPECT_LE(tuning.space.trial_at(tuning.chosen).workload.batch_bytes, 2 * kKiB);
}

TEST(Tuner, ChoosesASegmentSizeThatIsClearlyBetterAndTriesNoneThatHasNoRoom) {
  ModelRig rig(hilly, 2);
  rig.gain_at_64_mib = 1.4;
  rig.room = 2500 * kMiB;
  const Tuning tuning = rig.tune_for();
  EXPECT_THAT(broker_settings_of(tuning), Contains(Pair("log.segment.bytes", "67108864")));
  EXPECT_TRUE(tuning.segment_samples.back().empty());
}

TEST(Tuner, KeepsASegmentSizeThatIsTheOnlyGain) {
  ModelRig rig([](double, double) { return 500; }, 4);
  rig.gain_at_64_mib = 1.4;
  const Tuning tuning = rig.tune_for();
  EXPECT_EQ(tuning.space.label(tuning.chosen), "log.segment.bytes 64 MiB");
  EXPECT_THAT(verdict_of(tuning), Contains(HasSubstr("once retention deletes")));
}

TEST(Tuner, WritesEverySearchedSettingAndLeavesTheUsersOwn) {
  const Trial trial{.workload = {.replicas = 3},
                    .settings = {{"segment.bytes", "32m"}, {"cluster.secret", "0123456789abcdef"}}};
  const Tuning tuning = ModelRig(hilly, 3).tune_for({}, trial);
  const auto file = parse_properties(properties_text(tuning, broker_settings_of(tuning)), "file");
  std::vector<std::string> names;
  std::ranges::transform(*file, std::back_inserter(names), &Property::name);
  EXPECT_THAT(
      names, testing::ElementsAre("journal.bypass.bytes", "log.segment.bytes",
                                  "replica.fetch.max.bytes", "replica.fetch.min.bytes",
                                  "replica.fetch.response.max.bytes", "replica.fetch.wait.max.ms"));
  EXPECT_EQ(load_settings(*file, {})->settings.number(Setting::kSegmentBytes), 32 * kMiB);
}

TEST(Evidence, ASteadyP99JustWithinTheLimitIsNotGivenUpForNoiseElsewhere) {
  Evidence evidence({Quantity::kCpu, 25'000});
  for (const double p99_us : {6000, 12'000}) {
    evidence.add({0}, {10, p99_us, 20});
    evidence.add({1}, {10, 23'000, 8});
    evidence.add({2}, {10, 26'000, 4});
  }
  EXPECT_EQ(evidence.best(), Point{1});
}

TEST(SegmentTrial, GivesAHeadStartToAsManyPartitionsAsWouldRoll) {
  const Trial trial{.workload = {.partitions = 4, .duration = 2s}};
  EXPECT_THAT(rolling_trial(trial, 1000, 8).head_start_bytes, testing::ElementsAre(999, 0, 0, 0));
  EXPECT_THAT(rolling_trial(trial, 1000, 1000).head_start_bytes,
              testing::ElementsAre(875, 625, 0, 0));
}

TEST(SegmentTrial, CountsOnlyForTheShareOfTimeThatALogSpendsDeleting) {
  const auto run_with = [](double mb_per_s, uint64_t latency_us) {
    return RunReport{
        .produce = {.records = 7,
                    .mb_per_s = mb_per_s,
                    .latency_us = Latency{.p99 = latency_us},
                    .histogram_us = {{latency_us, 7}}},
        .usage = {.seconds = 1,
                  .shards = {{.counts = {{"appended_bytes", 100}, {"deleted_segments", 1}}}}}};
  };
  const Outcome often = long_run_outcome(run_with(50, 900), run_with(100, 200), {100, 200}, 1000);
  EXPECT_DOUBLE_EQ(often.mb_per_s, 95);
  EXPECT_EQ(often.p99_us, 900);
  EXPECT_EQ(long_run_outcome(run_with(50, 900), run_with(100, 200), {100, 200}, 100'000).p99_us,
            200);
}

TEST(SegmentCost, FollowsFromTheRateAndWhatIsKept) {
  const Space space =
      Space::around({.workload = {.partitions = 10}, .settings = {{"retention.bytes", "1GiB"}}})
          .value();
  const SegmentCost cost = cost_of(space, 256 * kMiB, kMiB);
  EXPECT_DOUBLE_EQ(cost.rolls_per_hour, 3600.0 / 256);
  EXPECT_EQ(cost.open_files, 10U * (4 + 4 * 3));
  EXPECT_DOUBLE_EQ(cost.worst_disk_bytes / kMiB, 10 * (1024 + 256 + 64) + 300);
}

}  // namespace
}  // namespace millrace::bench
