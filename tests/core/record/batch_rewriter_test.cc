#include "core/record/batch_rewriter.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "core/record/batch_builder.h"
#include "core/record/batch_checker.h"
#include "core/record/codec.h"
#include "core/record/record_reader.h"
#include "core/runtime/gate.h"
#include "tests/support/coroutine_test.h"

namespace millrace {
namespace {

using Stored = std::vector<std::byte>;
using Text = std::optional<std::string>;
using Filter = std::function<bool(const StoredRecord&)>;

constexpr int64_t kBase = 1000;

struct Plain {
  int64_t offset = 0;
  int64_t time = 0;
  Text key;
  Text value;
  std::vector<std::pair<std::string, Text>> headers;

  bool operator==(const Plain&) const = default;
};

Plain copy_of(const StoredRecord& record) {
  const auto text = [](std::optional<Bytes> bytes) {
    return bytes ? Text(as_text(*bytes)) : Text();
  };
  Plain plain{
      record.offset.value, record.timestamp.value, text(record.key), text(record.value), {}};
  record.for_each_header([&](Bytes key, std::optional<Bytes> value) {
    plain.headers.emplace_back(as_text(key), text(value));
  });
  return plain;
}

Text random_text(std::mt19937& random) {
  if (random() % 5 == 0) {
    return std::nullopt;
  }
  std::string text(random() % (random() % 40 == 0 ? 100'000 : 100), 'a');
  for (size_t index = 0; index < text.size(); index += 1 + random() % 20) {
    text[index] = static_cast<char>(random());
  }
  return text;
}

std::vector<Plain> random_records(std::mt19937& random) {
  std::vector<Plain> records(1 + random() % 40);
  for (int64_t offset = kBase; Plain & record : records) {
    record = {
        offset++, static_cast<int64_t>(random()), random_text(random), random_text(random), {}};
    while (random() % 3 == 0) {
      record.headers.emplace_back(random_text(random).value_or(""), random_text(random));
    }
  }
  return records;
}

std::vector<Plain> at_times(const std::vector<int64_t>& times, const std::string& value = "value") {
  std::vector<Plain> records;
  records.reserve(times.size());
  for (const int64_t time : times) {
    records.push_back({kBase + std::ssize(records), time, "key", value, {}});
  }
  return records;
}

Stored store(const std::vector<Plain>& records, Codec codec, uint16_t flags = 0) {
  BatchBuilder builder;
  builder.set_producer(ProducerId{7}, 8, 9);
  for (const Plain& record : records) {
    std::vector<BatchBuilder::Header> headers;
    headers.reserve(record.headers.size());
    for (const auto& [key, value] : record.headers) {
      headers.push_back({key, value});
    }
    builder.add({record.key, record.value, headers, {record.time}});
  }
  const MutableBytes batch = builder.finish(codec);
  stamp_batch(batch, Offset{kBase}, LeaderEpoch{3});
  batch[batch_field::kAttributes + 1] |= static_cast<std::byte>(flags);
  store_big_endian(&batch[batch_field::kCrc], batch_crc(batch));
  return {batch.begin(), batch.end()};
}

Filter all_but(std::vector<int64_t> deltas) {
  return [deltas = std::move(deltas)](const StoredRecord& record) {
    return std::count(deltas.begin(), deltas.end(), record.offset.value - kBase) == 0;
  };
}

class Rewriting : public testing::TestWithParam<Codec> {
 public:
  Result<std::vector<Plain>> read(const Stored& batch) {
    std::vector<Plain> records;
    MR_TRY(simulation.runtime.block_on(rewriter.for_each(
        batch, [&](const StoredRecord& record) { records.push_back(copy_of(record)); })));
    return records;
  }
  Result<Stored> rewrite(const Stored& batch, const BatchEdit& edit, const Filter& keep) {
    const Result<Bytes> result = simulation.runtime.block_on(rewriter.rewrite(batch, edit, keep));
    MR_TRY(result);
    EXPECT_EQ(BatchHeader(*result).size(), result->size());
    EXPECT_EQ(BatchHeader(*result).crc(), batch_crc(*result));
    return Stored(result->begin(), result->end());
  }
  Result<TimedOffset> find_time(const Stored& batch, int64_t time) {
    return simulation.runtime.block_on(checker.find_time(batch, Timestamp{time}));
  }

  sim::Simulation simulation;
  ShardContext& shard = simulation.runtime.shard();
  BatchRewriter rewriter{shard.scheduler, shard.buffers};
  BatchChecker checker{shard.scheduler, shard.buffers};
};

INSTANTIATE_TEST_SUITE_P(, Rewriting,
                         testing::Values(Codec::kNone, Codec::kGzip, Codec::kSnappy, Codec::kLz4,
                                         Codec::kZstd),
                         [](const auto& codec) { return std::string(codec_name(codec.param)); });

TEST_P(Rewriting, AnotherCodecAndBackGivesTheBytesThatWereBuilt) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    const std::vector<Plain> records = random_records(random);
    const auto codec = static_cast<Codec>(seed % kCodecCount);
    const Stored other = rewrite(store(records, GetParam()), {.codec = codec}, all_but({})).value();
    EXPECT_EQ(BatchHeader(other).codec(), codec);
    EXPECT_TRUE(rewrite(other, {.codec = Codec::kNone}, all_but({})).value() ==
                store(records, Codec::kNone))
        << seed;
  }
  EXPECT_EQ(shard.buffers.used(), 0U);
}

TEST_P(Rewriting, RoundAfterRoundOnlyTheKeptRecordsRemain) {
  for (uint32_t seed = 0; seed < 10; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<Plain> records = random_records(random);
    const Offset last{records.back().offset};
    Stored batch = store(records, GetParam());
    while (!records.empty()) {
      ASSERT_TRUE(read(batch).value() == records);
      const BatchHeader header(batch);
      EXPECT_EQ(header.last_offset(), last);
      EXPECT_EQ(header.codec(), GetParam());
      EXPECT_EQ(header.max_timestamp().value, std::ranges::max(records, {}, &Plain::time).time);
      const int64_t time = records[random() % records.size()].time;
      const Plain& first = *std::ranges::find_if(records, [&](auto& r) { return r.time >= time; });
      EXPECT_THAT(find_time(batch, time), IsOkAnd(TimedOffset{{first.offset}, {first.time}}));

      const BatchEdit edit{.delete_horizon =
                               random() % 3 == 0 ? std::optional(Timestamp{time}) : std::nullopt};
      records.clear();
      batch = rewrite(batch, edit, [&](const StoredRecord& record) {
                if (random() % 2 == 0) {
                  return false;
                }
                records.push_back(copy_of(record));
                return true;
              }).value();
    }
  }
}

TEST_P(Rewriting, TheFirstDeleteHorizonBecomesTheBaseTimeAndStays) {
  Stored batch = store(at_times({20, 10}), GetParam());
  for (const int64_t horizon : {5000, 6000}) {
    batch = rewrite(batch, {.delete_horizon = Timestamp{horizon}}, all_but({})).value();
    EXPECT_TRUE(BatchHeader(batch).has_delete_horizon());
    EXPECT_EQ(BatchHeader(batch).base_timestamp(), Timestamp{5000});
    EXPECT_THAT(read(batch), IsOkAnd(at_times({20, 10})));
  }
}

TEST_P(Rewriting, WithNothingKeptABareHeaderRemembersTheProducer) {
  constexpr uint16_t kFlags = batch_attribute::kTransactional | batch_attribute::kControl;
  const Stored batch = store(at_times({20, 10}), GetParam(), kFlags);
  EXPECT_THAT(find_time(batch, 0), IsOkAnd(TimedOffset{{kBase}, {20}}));
  const Stored bare = rewrite(batch, {.delete_horizon = Timestamp{50}}, all_but({0, 1})).value();
  ASSERT_EQ(bare.size(), kBatchHeaderBytes);
  const BatchHeader header(bare);
  EXPECT_EQ(header.attributes(), kFlags);
  EXPECT_EQ(header.last_offset(), Offset{kBase + 1});
  EXPECT_EQ(header.leader_epoch(), LeaderEpoch{3});
  EXPECT_EQ(header.base_timestamp(), kNoTimestamp);
  EXPECT_EQ(header.max_timestamp(), Timestamp{20});
  EXPECT_EQ(header.producer_id(), ProducerId{7});
  EXPECT_EQ(header.base_sequence(), 9);
  EXPECT_THAT(read(bare), IsOkAnd(testing::IsEmpty()));
  EXPECT_THAT(find_time(bare, 0), IsOkAnd(TimedOffset{}));
  EXPECT_THAT(rewrite(bare, {.codec = GetParam()}, all_but({})), IsOkAnd(bare));
}

TEST_P(Rewriting, AppendTimeOutlivesTheRecordsThatGo) {
  const Stored batch = store(at_times({30, 10}), GetParam(), batch_attribute::kLogAppendTime);
  EXPECT_THAT(read(batch), IsOkAnd(at_times({30, 30})));
  const Stored second = rewrite(batch, {}, all_but({0})).value();
  EXPECT_THAT(find_time(second, 20), IsOkAnd(TimedOffset{{kBase + 1}, {30}}));
  EXPECT_THAT(find_time(rewrite(second, {}, all_but({1})).value(), 20), IsOkAnd(TimedOffset{}));
}

TEST_P(Rewriting, DamageIsAnErrorAndNeverSpoilsTheNextCall) {
  const std::vector<Plain> records = at_times({1, 2, 3});
  const Stored batch = store(records, GetParam());
  std::mt19937 random(1);
  for (size_t position = kBatchHeaderBytes; position < batch.size(); ++position) {
    EXPECT_THAT(rewrite({batch.data(), batch.data() + position}, {}, all_but({})),
                FailsWith(ErrorCode::kInvalidRecord));
    Stored damaged = batch;
    damaged[position] = static_cast<std::byte>(random());
    EXPECT_THAT(read(damaged), testing::AnyOf(IsOk(), FailsWith(ErrorCode::kInvalidRecord)));
    ASSERT_THAT(read(rewrite(batch, {}, all_but({})).value()), IsOkAnd(records)) << position;
  }
  Stored short_range = batch;
  store_big_endian(&short_range[batch_field::kLastOffsetDelta], 1);
  EXPECT_THAT(read(short_range), FailsWith(ErrorCode::kInvalidRecord, "outside the batch"));
  EXPECT_THAT(read(store(records, Codec::kNone, 5)), FailsWith(ErrorCode::kUnsupported));
  EXPECT_EQ(shard.buffers.used(), 0U);
}

TEST_P(Rewriting, TheSizeLimitIsInclusiveAndAnAbandonedStreamIsForgotten) {
  const Stored batch = store(at_times({1, 2}, std::string(300'000, 'v')), GetParam());
  EXPECT_THAT(rewrite(batch, {.bytes_max = 62}, all_but({})), FailsWith(ErrorCode::kTooLarge));
  const Stored whole = rewrite(batch, {}, all_but({})).value();
  EXPECT_TRUE(read(whole).value() == read(batch).value());
  EXPECT_TRUE(rewrite(batch, {.bytes_max = whole.size()}, all_but({})));
  EXPECT_FALSE(rewrite(batch, {.bytes_max = whole.size() - 1}, all_but({})));
}

Task<> rewrite_and_tell(Rewriting& test, Bytes batch, bool& done) {
  const BatchEdit edit;
  const Filter keep = all_but({});
  CO_ASSERT_OK(co_await test.rewriter.rewrite(batch, edit, keep));
  done = true;
}

Task<int> turns_to_rewrite(Rewriting& test, Stored batch) {
  Gate gate(test.shard.scheduler);
  bool done = false;
  gate.spawn(rewrite_and_tell(test, batch, done));
  int turns = 0;
  while (!done) {  // NOLINT(bugprone-infinite-loop): the spawned task sets it.
    ++turns;
    co_await test.shard.scheduler.yield();
  }
  co_await gate.drain();
  co_return turns;
}

TEST_P(Rewriting, OtherWorkRunsEvenInsideOneLargeRecord) {
  const Stored batch = store(at_times({1}, std::string(2 * kMiB, 'v')), GetParam());
  EXPECT_GE(simulation.runtime.block_on(turns_to_rewrite(*this, batch)),
            GetParam() == Codec::kGzip ? 600 : 8);
}

TEST(RecordReading, RecordsMayBeCutAtEveryByte) {
  std::vector<Plain> records = at_times({5, INT64_MIN, 7}, std::string(200, 'v'));
  records[1].headers = {{"a", "b"}, {"", std::nullopt}};
  const Stored batch = store(records, Codec::kNone);
  RecordReader reader{BatchHeader(batch)};
  std::vector<Plain> found;
  for (size_t position = kBatchHeaderBytes; position < batch.size(); ++position) {
    Bytes piece(&batch[position], 1);
    if (const RecordReader::Entry* entry = reader.next(piece).value()) {
      found.push_back(copy_of(entry->record));
    }
  }
  EXPECT_THAT(reader.finish(), IsOk());
  EXPECT_EQ(found, records);
}

}  // namespace
}  // namespace millrace
