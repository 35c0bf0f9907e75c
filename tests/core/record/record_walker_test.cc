#include "core/record/record_walker.h"

#include <gtest/gtest.h>

#include <optional>
#include <random>
#include <string>
#include <tuple>

#include "core/record/batch_builder.h"
#include "tests/support/matchers.h"

namespace millrace {
namespace {

using namespace std::string_literals;
using Verdict = std::optional<std::tuple<int64_t, bool, int64_t, int64_t>>;

Verdict walk(std::string_view records, size_t piece_bytes) {
  RecordWalker walker(Timestamp{1000});
  for (size_t start = 0; start < records.size(); start += piece_bytes) {
    // A copy, so that the sanitizer sees a read past the piece.
    const Bytes source = as_bytes(records.substr(start, piece_bytes));
    const std::vector<std::byte> piece(source.begin(), source.end());
    if (!walker.feed(piece)) {
      return std::nullopt;
    }
  }
  if (!walker.finish()) {
    return std::nullopt;
  }
  const RecordSummary& found = walker.summary();
  return std::tuple(found.count, found.consecutive, found.earliest.value, found.latest.value);
}

std::string records_of(BatchBuilder& builder) {
  return std::string(as_text(builder.finish().subspan(kBatchHeaderBytes)));
}

std::string varied_records() {
  const std::string long_value(200, 'v');
  const BatchBuilder::Header headers[] = {{"a", "1"}, {"", std::nullopt}, {"b", "last"}};
  BatchBuilder builder;
  builder.add({.key = "key", .value = long_value, .timestamp = {1000}});
  builder.add({.timestamp = kNoTimestamp});
  builder.add({.key = "", .value = "", .timestamp = {int64_t{1} << 62}});
  builder.add({.value = "value", .headers = headers, .timestamp = {7}});
  return records_of(builder);
}

TEST(BatchBuilder, WritesNullAndEmptyDifferently) {
  const BatchBuilder::Header headers[] = {{"h", std::nullopt}, {"", ""}};
  BatchBuilder builder;
  builder.add({.key = std::nullopt, .value = "", .timestamp = {100}});
  builder.add({.key = "k", .value = std::nullopt, .headers = headers, .timestamp = {36}});
  EXPECT_EQ(records_of(builder),
            "\x0c\0\0\0\x01\0\0"
            "\x18\0\x7f\x02\x02k\x01\x04\x02h\x01\0\0"s);
}

TEST(RecordWalker, FindsTheSameHoweverTheBytesAreCut) {
  const std::string records = varied_records();
  for (size_t piece_bytes = 1; piece_bytes <= records.size(); ++piece_bytes) {
    EXPECT_EQ(walk(records, piece_bytes), Verdict({4, true, 7, int64_t{1} << 62})) << piece_bytes;
  }
}

TEST(RecordWalker, RefusesEachKindOfMalformedRecord) {
  // Length, attributes, time, offset, key, value, headers.
  ASSERT_TRUE(walk("\x0c\0\0\0\x01\x01\0"s, 1));
  const std::pair<const char*, std::string> cases[] = {
      {"zero length", "\0"s},
      {"negative length", "\x0b\0\0\0\x01\x01\0"s},
      {"length too short", "\x0a\0\0\0\x01\x01\0"s},
      {"a spare byte", "\x0e\0\0\0\x01\x01\0\0"s},
      {"cut short", "\x0c\0\0\0\x01\x01"s},
      {"key length -2", "\x0c\0\0\0\x03\x01\0"s},
      {"value length -2", "\x0c\0\0\0\x01\x03\0"s},
      {"value beyond the record", "\x0c\0\0\0\x01\x04\0\0\0"s},
      {"negative header count", "\x0c\0\0\0\x01\x01\x01"s},
      {"missing header", "\x0c\0\0\0\x01\x01\x02"s},
      {"null header key", "\x10\0\0\0\x01\x01\x02\x01\x01"s},
      {"last header value cut short", "\x14\0\0\0\x01\x01\x02\0\x04v"s},
      {"six bytes of varint", "\x16\0\0\x80\x80\x80\x80\x80\0\x01\x01\0"s},
      {"eleven bytes of varlong", "\x20\0\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\0\0\x01\x01\0"s},
  };
  for (const auto& [name, bytes] : cases) {
    EXPECT_FALSE(walk(bytes, bytes.size())) << name;
    EXPECT_FALSE(walk(bytes, 1)) << name;
  }
}

// Whole records and cut ones go through different code, which must agree.
TEST(RecordWalker, JudgesDamageTheSameHoweverTheBytesAreCut) {
  std::mt19937 random(1);
  const std::string intact = varied_records();
  int refused = 0;
  constexpr int kRounds = 3000;
  for (int round = 0; round < kRounds; ++round) {
    std::string records = intact;
    for (int damage = 0; damage < 2; ++damage) {
      records[random() % records.size()] = static_cast<char>(random());
    }
    const Verdict whole = walk(records, records.size());
    ASSERT_EQ(walk(records, 1 + random() % 6), whole) << "round " << round;
    refused += whole ? 0 : 1;
  }
  EXPECT_GT(refused, kRounds / 10);
  EXPECT_LT(refused, kRounds * 9 / 10);
}

}  // namespace
}  // namespace millrace
