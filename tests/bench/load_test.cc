#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "bench/load/connection.h"
#include "bench/load/histogram.h"
#include "bench/load/produce_frame.h"
#include "bench/load/sample_batch.h"
#include "bench/load/workload.h"
#include "bench/rig/cpus.h"
#include "tests/support/matchers.h"

namespace millrace::bench {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Workload scenario(std::string_view name) {
  const std::vector<Workload> all = scenarios();
  return *std::ranges::find(all, name, &Workload::name);
}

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

TEST(Workload, ScenariosKeepTheShapesThatPublishedResultsRelyOn) {
  std::vector<std::string> shapes;
  for (const Workload& workload : scenarios()) {
    EXPECT_THAT(workload.validate(), IsOk());
    shapes.push_back(fmt::format("{} {} {} {}x{}x{} {} {}", workload.name, workload.partitions,
                                 workload.producers, workload.batches_per_request,
                                 workload.records_per_batch(), workload.record_bytes,
                                 workload.records_per_s, workload.consumers));
  }
  EXPECT_THAT(shapes, ElementsAre("bulk 16 4 1x256x1024 0 0", "keyed 100 100 8x1x1024 0 0",
                                  "small 16 16 1x1x100 0 0", "wide 1000 16 32x1x1024 0 0",
                                  "latency 16 4 1x4x1024 8000 1", "replicated 18 18 2x4x1024 0 0",
                                  "replicated-latency 18 6 1x4x1024 2000 3"));
}

TEST(Workload, AnImpossibleOneNamesTheFlagToChange) {
  const auto complaint = [](const Workload& workload) {
    const Result<void> valid = workload.validate();
    return valid ? "" : valid.error().message;
  };
  EXPECT_THAT(complaint({.record_bytes = 0}), HasSubstr("--record-size"));
  EXPECT_THAT(complaint({.replicas = 17}), HasSubstr("--replicas"));
  EXPECT_THAT(complaint({.partitions = 2, .consumers = 3}), HasSubstr("--consumers"));
  EXPECT_THAT(complaint({.batches_per_request = 17}), HasSubstr("--batches-per-request"));
  EXPECT_THAT(complaint({.record_bytes = 1, .batch_bytes = 32 * kMiB}), HasSubstr("--batch-size"));
  EXPECT_THAT(complaint({.producers = 5000, .batch_bytes = kMiB}), HasSubstr("--producers"));
  EXPECT_THAT(complaint({.duration = 0s}), HasSubstr("--duration"));
}

TEST(Pace, ProducersTakeEvenTurnsFromEvenlySpreadPartitions) {
  for (size_t producer = 0; producer < 4; ++producer) {
    const Pace pace = pace_of(scenario("latency"), producer, 16);
    EXPECT_EQ(pace.first_partition, 4 * producer);
    EXPECT_EQ(pace.due(0), 500us * producer);
    EXPECT_EQ(pace.due(500), 1s + 500us * producer);
  }
}

TEST(Pace, ALeaderGetsItsPartitionsShareOfTheRate) {
  const Workload workload{.partitions = 10,
                          .producers = 1,
                          .batch_bytes = 0,
                          .batches_per_request = 4,
                          .records_per_s = 1000};
  const Pace large = pace_of(workload, 0, 8);
  EXPECT_EQ(large.due(800 / large.batches_per_request), 1s);
  const Pace small = pace_of(workload, 0, 2);
  EXPECT_EQ(small.batches_per_request, 2U);
  EXPECT_EQ(small.due(200 / small.batches_per_request), 1s);
}

TEST(Pace, ProducersThatKeepToOneLeaderStillTakeEvenTurns) {
  const Workload workload = scenario("replicated-latency");
  for (size_t producer = 0; producer < 6; ++producer) {
    const Pace pace = pace_of(workload, producer, 6, workload.teams(3));
    EXPECT_EQ(pace.first_partition, producer < 3 ? 0U : 3U);
    EXPECT_EQ(pace.due(0), 2ms * producer);
    EXPECT_EQ(pace.due(1), 12ms + 2ms * producer);
  }
}

TEST(Pace, ASmallerTeamSendsMoreOften) {
  Workload workload = scenario("replicated-latency");
  workload.producers = 4;
  EXPECT_EQ(pace_of(workload, 3, 6, workload.teams(3)).interval_ns, 12e6);
  EXPECT_EQ(pace_of(workload, 2, 6, workload.teams(3)).interval_ns, 6e6);
}

TEST(ProduceFrame, PatchesGiveAValidRequest) {
  ProduceFrame frame(scenario("latency"), {.topic = "t", .batch_count = 2});
  frame.set_correlation_id(77);
  frame.set_partition(0, {15});
  frame.set_partition(1, {3});
  frame.set_sent_at(Instant(123456789ns));

  std::vector<std::byte> bytes(frame.bytes().begin(), frame.bytes().end());
  EXPECT_EQ(load_big_endian<uint32_t>(bytes.data()) + protocol::kLengthPrefixBytes, bytes.size());
  protocol::Reader reader(MutableBytes(bytes).subspan(protocol::kLengthPrefixBytes));
  const auto header = protocol::read_request_header(reader);
  ASSERT_THAT(header, IsOk());
  EXPECT_EQ(header->correlation_id, 77);
  protocol::ProduceRequest request;
  ASSERT_THAT(protocol::read_request(reader, header->version, request), IsOk());

  std::vector<int32_t> partitions;
  for (const auto& partition : request.topics[0].partitions) {
    const Bytes batch = partition.records.bytes;
    partitions.push_back(partition.index);
    EXPECT_EQ(BatchHeader(batch).record_count(), 4);
    EXPECT_EQ(BatchHeader(batch).crc(), batch_crc(batch));
    EXPECT_EQ(sent_at(batch), Instant(123456789ns));
  }
  EXPECT_THAT(partitions, ElementsAre(15, 3));
}

TEST(ProduceFrame, ValuesDoNotCompress) {
  const Workload workload{.batch_bytes = 64 * kKiB, .codec = Codec::kZstd};
  EXPECT_GT(ProduceFrame(workload, {.topic = "t"}).bytes().size(), 64 * kKiB);
}

TEST(CpuPlan, KeepsTheGeneratorOffTheBrokersCpus) {
  const std::vector allowed{2, 3, 6, 7};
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

TEST(CpuPlan, NodesGetEqualSharesAndOverlapOnlyIfTheyMust) {
  const std::vector cpus{2, 3, 4, 5, 6, 7, 8};
  EXPECT_EQ(share_of(cpus, 0, 1), cpus);
  EXPECT_THAT(share_of(cpus, 0, 3), ElementsAre(2, 3));
  EXPECT_THAT(share_of(cpus, 2, 3), ElementsAre(6, 7));
  EXPECT_THAT(share_of(cpus, 8, 9), ElementsAre(3));
}

TEST(CpuPlan, SharesASingleCpu) {
  const std::vector allowed{5};
  EXPECT_TRUE(plan_cpus({}, allowed, 1)->overlaps());
}

}  // namespace
}  // namespace millrace::bench
