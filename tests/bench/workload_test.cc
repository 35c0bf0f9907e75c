#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <numeric>

#include "bench/load/connection.h"
#include "bench/load/produce_frame.h"
#include "bench/workload/feed.h"
#include "bench/workload/scenarios.h"
#include "core/record/record_reader.h"
#include "library/murmur2.h"
#include "tests/support/matchers.h"
#include "tests/support/scratch_directory.h"

namespace millrace::bench {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Instant kStart{1h};

Workload scenario(std::string_view name) {
  const std::vector<Workload> all = scenarios();
  return *std::ranges::find(all, name, &Workload::name);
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
                                  "latency 16 4 1x4x1024 8000 1", "backlog 16 1 1x4x1024 4000 1",
                                  "retention 16 4 1x256x1024 0 0", "ramp 16 4 1x4x1024 0 0",
                                  "replicated 18 18 2x4x1024 0 0",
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
  EXPECT_THAT(complaint({.skew = 1}), HasSubstr("--keys"));
  EXPECT_THAT(complaint({.course = Course::kRamp, .acks = Acks::kNone}), HasSubstr("--acks"));
  EXPECT_THAT(complaint({.duration = 0s}), HasSubstr("--duration"));
}

/// One producer's feed to a leader of the first `led` partitions.
struct SeatedFeed {
  SeatedFeed(Workload shape, size_t producer, size_t led, size_t teams = 1)
      : workload(std::move(shape)), keys(workload) {
    for (int32_t index = 0; std::cmp_less(index, led); ++index) {
      partitions.push_back({index});
    }
    feed = make_feed(workload, keys, {producer, teams, partitions}, kStart);
  }

  /// The next request, sent `late` after it was due.
  std::vector<Lot> take(Duration late = {}) const {
    std::vector<Lot> lots;
    feed->take(feed->due() + late, lots);
    return lots;
  }

  [[nodiscard]] Duration due() const { return feed->due() - kStart; }

  /// By partition.
  [[nodiscard]] std::vector<uint64_t> records_within(Duration time) const {
    std::vector<uint64_t> records(partitions.size());
    while (due() < time) {
      for (const Lot& lot : take()) {
        records[lot.partition.value] += lot.records;
      }
    }
    return records;
  }

  Workload workload;
  KeySpace keys;
  std::vector<PartitionIndex> partitions;
  std::unique_ptr<Feed> feed;
};

uint64_t sum_of(const std::vector<uint64_t>& counts) {
  return std::accumulate(counts.begin(), counts.end(), uint64_t{0});
}

TEST(Feed, ProducersTakeEvenTurnsFromEvenlySpreadPartitions) {
  for (size_t producer = 0; producer < 4; ++producer) {
    const SeatedFeed seated(scenario("latency"), producer, 16);
    EXPECT_EQ(seated.due(), 500us * producer);
    EXPECT_EQ(seated.take(7ms).front().oldest, kStart + 500us * producer) << "not when it is sent";
    EXPECT_EQ(seated.take().front().partition.value, 4 * producer + 1);
    EXPECT_EQ(seated.due(), 4ms + 500us * producer);
  }
}

TEST(Feed, ALeaderGetsItsPartitionsShareOfTheRate) {
  const Workload workload{.partitions = 10,
                          .producers = 1,
                          .batch_bytes = 0,
                          .batches_per_request = 4,
                          .records_per_s = 1000};
  EXPECT_EQ(sum_of(SeatedFeed(workload, 0, 8).records_within(1s)), 800U);
  EXPECT_THAT(SeatedFeed(workload, 0, 2).records_within(1s), ElementsAre(100, 100));
}

TEST(Feed, ASmallerTeamSendsMoreOften) {
  Workload workload = scenario("replicated-latency");
  workload.producers = 4;
  EXPECT_EQ(sum_of(SeatedFeed(workload, 3, 6, 3).records_within(1200ms)), 400U);
  EXPECT_EQ(sum_of(SeatedFeed(workload, 2, 6, 3).records_within(1200ms)), 800U);
}

TEST(Feed, ALingeringBatchGoesWhenItIsFullOrHasWaited) {
  Workload workload{
      .producers = 1, .batch_bytes = 8 * kKiB, .records_per_s = 1000, .linger = 2500us};
  const SeatedFeed slow(workload, 0, 16);
  EXPECT_EQ(slow.due(), 2500us);
  const Lot lot = slow.take().front();
  EXPECT_EQ(lot.records, 3U);
  EXPECT_EQ(lot.oldest, kStart);
  EXPECT_EQ(lot.newest, kStart + 2ms);
  EXPECT_EQ(slow.due(), 5500us);

  workload.linger = 1s;
  const SeatedFeed patient(workload, 0, 16);
  EXPECT_EQ(patient.due(), 7ms);
  EXPECT_EQ(patient.take().front().records, 8U);
}

TEST(Feed, ARequestThatIsHeldUpTakesWhatHasArrivedUpToAMebibyte) {
  const Workload workload{.partitions = 100, .producers = 1, .records_per_s = 1000, .linger = 0ms};
  const SeatedFeed seated(workload, 0, 100);
  const std::vector<Lot> late = seated.take(19ms);
  ASSERT_EQ(late.size(), 2U);
  EXPECT_EQ(late[0].records + late[1].records, 20U);
  uint64_t records = 0;
  for (const Lot& lot : seated.take(1min)) {
    records += lot.records;
  }
  EXPECT_EQ(records, 1024U);
}

TEST(Feed, SkewedKeysLoadPartitionsByTheirShareAtTheWholeRate) {
  for (const auto linger : {std::optional<Duration>(), std::optional<Duration>(3ms)}) {
    const SeatedFeed seated({.partitions = 4,
                             .producers = 1,
                             .keys = 50,
                             .skew = 1.5,
                             .batch_bytes = 2 * kKiB,
                             .batches_per_request = 3,
                             .records_per_s = 40'000,
                             .linger = linger},
                            0, 4);
    const std::vector<uint64_t> records = seated.records_within(1s);
    EXPECT_NEAR(static_cast<double>(sum_of(records)), 40'000, 10);
    EXPECT_GT(std::ranges::max(records), 16'000U) << "the first key alone has 43%";
    for (const PartitionIndex partition : seated.partitions) {
      EXPECT_NEAR(static_cast<double>(records[partition.value]) / 40'000,
                  seated.keys.share(partition), 0.015);
    }
  }
}

TEST(Feed, ALeaderThatNoKeyLeadsToGetsNothing) {
  const SeatedFeed seated({.partitions = 1000, .keys = 1}, 0, 1);
  ASSERT_EQ(seated.keys.share({0}), 0);
  EXPECT_EQ(seated.feed->due(), kNever);
}

TEST(Feed, ProducersTogetherWriteTheirQuotasExactly) {
  const std::vector<uint64_t> quotas{1001, 0, 2};
  const std::vector<PartitionIndex> partitions{{0}, {1}, {2}};
  std::vector<uint64_t> written(3);
  for (size_t producer = 0; producer < 4; ++producer) {
    const auto feed = make_quota_feed({}, quotas, {producer, 1, partitions}, kStart);
    for (std::vector<Lot> lots; feed->due() != kNever;) {
      feed->take(kStart, lots);
      written[lots.front().partition.value] += lots.front().records;
    }
  }
  EXPECT_EQ(written, quotas);
}

std::vector<std::byte> batch_of(const Workload& workload, Lot& lot) {
  const KeySpace keys(workload);
  const Deck deck(workload, keys);
  std::vector<std::byte> batch;
  BatchMaker(deck).make(lot, batch);
  return batch;
}

TEST(BatchMaker, APartOfABatchIsValidAndHasKeysOfItsPartition) {
  Lot lot{.partition = {5}, .records = 70, .oldest = kStart};
  const std::vector<std::byte> batch =
      batch_of({.record_bytes = 150, .record_range = SizeRange{1, 299}, .keys = 1000}, lot);
  const BatchHeader header(batch);
  EXPECT_EQ(header.size(), batch.size());
  EXPECT_EQ(header.crc(), batch_crc(batch));
  EXPECT_EQ(age_of(header, kStart + 1234us), 1234us);

  RecordReader reader(header);
  size_t value_bytes = 0;
  for (Bytes rest = Bytes(batch).subspan(kBatchHeaderBytes); !rest.empty();) {
    const StoredRecord& record = reader.next(rest).value()->record;
    EXPECT_EQ((library::murmur2(*record.key) & INT32_MAX) % 16, 5U) << as_text(*record.key);
    value_bytes += record.value->size();
  }
  EXPECT_THAT(reader.finish(), IsOk());
  EXPECT_EQ(header.record_count(), 70);
  EXPECT_EQ(lot.value_bytes, value_bytes);
}

TEST(BatchMaker, RandomValuesDoNotCompress) {
  Lot lot{.records = 64};
  EXPECT_GT(batch_of({.batch_bytes = 64 * kKiB, .codec = Codec::kZstd}, lot).size(), 64 * kKiB);
}

TEST(BatchMaker, TheWireSizeIsExactBelow64RecordsAndNeverTooSmall) {
  for (const uint32_t records : {1, 63, 64, 9000}) {
    const Workload workload{.record_bytes = 60, .keys = 1000, .batch_bytes = 60 * records};
    Lot lot{.records = records};
    const size_t size = batch_of(workload, lot).size();
    EXPECT_GE(workload.batch_wire_bytes_max(), size);
    EXPECT_EQ(workload.batch_wire_bytes_max() == size, records < 64);
  }
}

TEST(ProduceFrame, IsAValidRequestEachTime) {
  const Workload workload = scenario("latency");
  const KeySpace keys(workload);
  const Deck deck(workload, keys);
  BatchMaker maker(deck);
  ProduceFrame frame("t", Acks::kAll, 0);
  std::vector<Lot> lots{{{15}, 4}, {{3}, 1}, {{4}, 2}};
  frame.encode(76, lots, maker);
  const Bytes encoded = frame.encode(77, std::span(lots).first(2), maker);

  std::vector<std::byte> bytes(encoded.begin(), encoded.end());
  EXPECT_EQ(load_big_endian<uint32_t>(bytes.data()) + protocol::kLengthPrefixBytes, bytes.size());
  protocol::Reader reader(MutableBytes(bytes).subspan(protocol::kLengthPrefixBytes));
  const auto header = protocol::read_request_header(reader);
  ASSERT_THAT(header, IsOk());
  EXPECT_EQ(header->correlation_id, 77);
  protocol::ProduceRequest request;
  ASSERT_THAT(protocol::read_request(reader, header->version, request), IsOk());
  ASSERT_EQ(request.topics[0].partitions.size(), 2U);
  for (size_t index = 0; const auto& partition : request.topics[0].partitions) {
    EXPECT_EQ(partition.index, lots[index].partition.value);
    EXPECT_EQ(batch_crc(partition.records.bytes), lots[index++].crc);
  }
}

Result<std::vector<std::string>> payloads_of(std::string_view text,
                                             std::optional<size_t> piece = {}) {
  const ScratchDirectory scratch;
  std::ofstream(scratch.path("values")) << text;
  const auto payloads = Payloads::read(scratch.path("values"), piece);
  MR_TRY(payloads);
  return std::vector<std::string>((*payloads)->values().begin(), (*payloads)->values().end());
}

TEST(Payloads, AreTheSameHoweverTheFileWasSaved) {
  for (const char* text : {"a b\ncd\n", "a b\ncd",
                           "\xef\xbb\xbf"
                           "a b\r\ncd\r\n",
                           "\n a b \r\r\tcd\n\n"}) {
    EXPECT_THAT(payloads_of(text), IsOkAnd(ElementsAre("a b", "cd")));
  }
  EXPECT_THAT(payloads_of("a\nbcd", 2), IsOkAnd(ElementsAre("a\n", "bc")));
  EXPECT_THAT(payloads_of(" \n"), FailsWith(ErrorCode::kInvalidArgument));
  EXPECT_THAT(payloads_of("\xff\xfe"
                          "a")
                  .error()
                  .message,
              HasSubstr("UTF-16"));
  EXPECT_THAT(payloads_of("a\n" + std::string(Payloads::kBytesMax, 'b')),
              IsOkAnd(ElementsAre("a")));
}

}  // namespace
}  // namespace millrace::bench
