#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "bench/load/histogram.h"
#include "bench/load/ledger.h"
#include "bench/rig/cpus.h"
#include "bench/rig/ramp.h"
#include "tests/support/matchers.h"

namespace millrace::bench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Histogram, SmallValuesAreExact) {
  Histogram histogram;
  for (uint64_t value = 1; value <= 2000; ++value) {
    histogram.record(value);
  }
  EXPECT_EQ(histogram.quantile(0), 1U);
  EXPECT_EQ(histogram.quantile(0.5), 1000U);
  EXPECT_EQ(histogram.quantile(0.999), 1998U);
  EXPECT_EQ(histogram.quantile(1), 2000U);
}

TEST(Histogram, QuantilesAreNeverLowAndAtMostAThousandthHigh) {
  std::mt19937_64 random(1);
  std::vector<uint64_t> values(1024);
  Histogram histogram;
  for (uint64_t& value : values) {
    value = random() & Histogram::kValueMax;
    value >>= random() % 36;
    histogram.record(value);
  }
  std::ranges::sort(values);
  for (size_t rank = 1; rank <= values.size(); ++rank) {
    const uint64_t exact = values[rank - 1];
    const uint64_t found = histogram.quantile(static_cast<double>(rank) / 1024);
    ASSERT_GE(found, exact);
    ASSERT_LE(found, exact + exact / 1000);
  }
}

TEST(Histogram, MergesWeightedValuesAndClears) {
  Histogram fast;
  fast.record(10, 99);
  fast.record(7777, 0);
  Histogram slow;
  slow.record(5001);
  fast.merge(slow);
  EXPECT_EQ(fast.count(), 100U);
  EXPECT_EQ(fast.quantile(0.99), 10U);
  EXPECT_EQ(fast.quantile(0.999), 5001U);
  EXPECT_EQ(fast.max(), 5001U);

  fast.clear();
  EXPECT_EQ(fast.quantile(0.5), 0U);
  fast.record(UINT64_MAX);
  EXPECT_EQ(fast.quantile(0.5), Histogram::kValueMax);
}

/// Batches of five records with these checksums, in pages of ten. 0 leaves one out.
Ledger ledger_of(const std::vector<uint32_t>& checksums) {
  Ledger ledger(2, 10);
  for (int64_t base = 0; const uint32_t crc : checksums) {
    if (crc != 0) {
      ledger.add({1}, {base}, 5, crc);
    }
    base += 5;
  }
  return ledger;
}

TEST(Ledger, AgreesWithWhatSeveralThreadsHaveAcknowledged) {
  Ledger written;
  written.merge(ledger_of({0, 2, 3, 0}));
  written.merge(ledger_of({1, 0, 0, 4}));
  const Audit audit = written.audit(ledger_of({1, 2, 3, 4}), {});
  EXPECT_EQ(audit.intact, 20U);
  EXPECT_EQ(audit.unchecked + audit.spoilt, 0U);
  EXPECT_EQ(written.end({1}), Offset{20});
}

TEST(Ledger, FindsABatchThatIsMissingAlteredOrOutOfPlace) {
  for (const auto& read :
       {ledger_of({1, 2, 3}), ledger_of({1, 2, 3, 5}), ledger_of({1, 2, 4, 3})}) {
    const Audit audit = ledger_of({1, 2, 3, 4}).audit(read, {});
    EXPECT_EQ(audit.intact, 10U);
    EXPECT_EQ(audit.spoilt, 10U);
    EXPECT_THAT(audit.first_fault, HasSubstr("partition 1 from offset 10"));
  }
}

TEST(Ledger, LeavesWhatRetentionHasCutUnchecked) {
  Ledger read = ledger_of({0, 2, 3, 4});
  read.trim({1}, {5});
  const Audit audit = ledger_of({1, 2, 3, 4}).audit(read, {});
  EXPECT_EQ(audit.intact, 10U);
  EXPECT_EQ(audit.unchecked, 10U);
  EXPECT_THAT(audit.first_fault, IsEmpty());
}

TEST(Ledger, AllowsForStraysAndRewritingButNeverForLoss) {
  const Ledger written = ledger_of({1, 0, 3, 4});
  EXPECT_EQ(written.audit(ledger_of({1, 2, 3, 4}), {}).spoilt, 5U);
  EXPECT_EQ(written.audit(ledger_of({1, 2, 3, 4}), {.strays = true}).unchecked, 5U);
  EXPECT_EQ(written.audit(ledger_of({7, 0, 8, 9}), {.rewriting = true}).intact, 15U);
  EXPECT_EQ(written.audit(ledger_of({7, 0, 8}), {.strays = true, .rewriting = true}).spoilt, 10U);
}

/// The rates that are asked of a broker that holds its p99 up to `holds`, and keeps up to
/// `keeps_up`.
std::vector<uint64_t> ramp_rates(uint64_t top, uint64_t holds, uint64_t keeps_up) {
  std::vector<RampStep> steps;
  std::vector<uint64_t> rates;
  while (const std::optional<uint64_t> rate = next_ramp_rate(steps, top, 800)) {
    steps.push_back({.rate = *rate, .kept_up = *rate <= keeps_up, .held = *rate <= holds});
    rates.push_back(*rate);
  }
  return rates;
}

TEST(Ramp, RisesUntilTheBrokerFallsBehindAndThenNarrowsTheGap) {
  EXPECT_THAT(ramp_rates(0, 300, 400), ElementsAre(100, 150, 225, 338, 507, 281, 309));
  EXPECT_THAT(ramp_rates(0, 30, 30), ElementsAre(100, 50, 25));
  EXPECT_THAT(ramp_rates(80, 99, 99), ElementsAre(10, 20, 30, 40, 50, 60, 70, 80));
  EXPECT_THAT(ramp_rates(80, 26, 26), ElementsAre(10, 20, 30, 25, 27));
  EXPECT_THAT(ramp_rates(2, 99, 99), ElementsAre(1, 2));
}

TEST(CpuPlan, KeepsTheGeneratorOffTheBrokersCpus) {
  const Cores allowed{{2}, {3}, {6}, {7}};
  const CpuPlan halves = plan_cpus({}, allowed, 2).value();
  EXPECT_THAT(halves.broker, ElementsAre(2, 3));
  EXPECT_THAT(halves.generator, ElementsAre(6, 7));
  EXPECT_FALSE(halves.overlaps());

  EXPECT_THAT(plan_cpus({}, allowed, 9)->generator, ElementsAre(7));
  EXPECT_THAT(plan_cpus({.broker = {7}}, allowed, 2)->generator, ElementsAre(2, 3, 6));
  EXPECT_THAT(plan_cpus({.generator = {2}}, allowed, 2)->broker, ElementsAre(3, 6, 7));
  EXPECT_THAT(plan_cpus({}, allowed, 0)->broker, IsEmpty());
  EXPECT_THAT(plan_cpus({.broker = {0}}, allowed, 2), FailsWith(ErrorCode::kInvalidArgument));
}

TEST(CpuPlan, KeepsTheGeneratorOffTheSiblingsOfTheBrokersThreads) {
  const CpuPlan plan = plan_cpus({}, {{0, 4}, {1, 5}, {2, 6}, {3, 7}}, 2).value();
  EXPECT_THAT(plan.broker, ElementsAre(0, 1));
  EXPECT_THAT(plan.generator, ElementsAre(2, 3, 6, 7));
  EXPECT_THAT(plan_cpus({}, {{0, 1}}, 1)->generator, ElementsAre(1));
}

TEST(CpuPlan, NodesGetEqualSharesAndOverlapOnlyIfTheyMust) {
  const std::vector cpus{2, 3, 4, 5, 6, 7, 8};
  EXPECT_EQ(share_of(cpus, 0, 1), cpus);
  EXPECT_THAT(share_of(cpus, 0, 3), ElementsAre(2, 3));
  EXPECT_THAT(share_of(cpus, 2, 3), ElementsAre(6, 7));
  EXPECT_THAT(share_of(cpus, 8, 9), ElementsAre(3));
}

TEST(CpuPlan, SharesASingleCpu) {
  const Cores allowed{{5}};
  EXPECT_TRUE(plan_cpus({}, allowed, 1)->overlaps());
}

}  // namespace
}  // namespace millrace::bench
