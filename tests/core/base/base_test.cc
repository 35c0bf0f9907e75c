#include <cerrno>
#include <vector>

#include "core/base/binary.h"
#include "core/base/crc32c.h"
#include "core/base/intrusive_list.h"
#include "core/base/logger.h"
#include "core/base/uuid.h"
#include "tests/sim/seeded_random.h"
#include "tests/support/matchers.h"

namespace millrace {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;

TEST(Crc32c, GivesThePublishedCheckValues) {
  EXPECT_EQ(crc32c({}), 0);
  EXPECT_EQ(crc32c(as_bytes("123456789")), 0xe3069283);
  EXPECT_EQ(crc32c(as_bytes(std::string(32, '\0'))), 0x8a9136aa);
  EXPECT_EQ(crc32c(as_bytes(std::string(32, '\xff'))), 0x62a8ab43);
}

TEST(Crc32c, GoesOnFromAnySplit) {
  const std::string text = sim::SeededRandom(1).bytes(1500);
  const Bytes bytes = as_bytes(text);
  for (size_t split = 0; split <= bytes.size(); ++split) {
    ASSERT_EQ(crc32c(bytes.subspan(split), crc32c(bytes.first(split))), crc32c(bytes)) << split;
  }
}

TEST(Bytes, BlocksRoundBothWays) {
  EXPECT_EQ(block_floor(4095), 0);
  EXPECT_EQ(block_ceil(0), 0);
  EXPECT_EQ(block_ceil(4096), 4096);
  EXPECT_EQ(block_ceil(5 * kGiB + 1), 5 * kGiB + 4096);
}

TEST(Bytes, BigEndianNeedsNoAlignment) {
  std::array<std::byte, 9> bytes{};
  store_big_endian<int64_t>(&bytes[1], 0x01020304050607f8);
  EXPECT_EQ(as_text(bytes), "\0\1\2\3\4\5\6\7\xf8"sv);
  EXPECT_EQ(load_big_endian<uint16_t>(&bytes[1]), 0x0102);
  EXPECT_EQ(load_big_endian<int32_t>(&bytes[3]), 0x03040506);
  EXPECT_EQ(load_big_endian<int8_t>(&bytes[8]), -8);
}

TEST(BinaryFile, ReadsWhatWasWrittenAndNoMore) {
  BinaryWriter writer("MAGIC", 3);
  writer.put(int64_t{-2});
  writer.put_text("a\0b"sv);
  const std::string file = std::move(writer).finish();

  auto reader = BinaryReader::open(file, "MAGIC", 3);
  ASSERT_THAT(reader, IsOk());
  EXPECT_EQ(reader->get<int64_t>(), -2);
  EXPECT_EQ(reader->get_text(), "a\0b"sv);
  EXPECT_TRUE(reader->ok() && reader->at_end());
  EXPECT_EQ(reader->get<uint8_t>(), 0);
  EXPECT_FALSE(reader->ok());
}

TEST(BinaryFile, ALengthBeyondTheEndYieldsNothing) {
  BinaryWriter writer("MAGIC", 1);
  writer.put(UINT32_MAX);
  writer.put(uint8_t{7});
  const std::string file = std::move(writer).finish();
  auto reader = BinaryReader::open(file, "MAGIC", 1);
  EXPECT_EQ(reader->get_text(), "");
  EXPECT_EQ(reader->get<uint8_t>(), 0);
  EXPECT_FALSE(reader->ok());
}

TEST(BinaryFile, TellsAnotherKindFromAnotherVersionFromDamage) {
  std::string file = BinaryWriter("MAGIC", 2).finish();
  EXPECT_THAT(BinaryReader::open(file, "OTHER", 2), FailsWith(ErrorCode::kCorrupt, "OTHER"));
  EXPECT_THAT(BinaryReader::open(file, "MAGIC", 1), FailsWith(ErrorCode::kUnsupported, "2"));
  file[6] = 1;
  EXPECT_THAT(BinaryReader::open(file, "MAGIC", 1), FailsWith(ErrorCode::kCorrupt, "checksum"));
}

TEST(Uuid, TextIsUrlSafeBase64) {
  EXPECT_EQ((Uuid{0, 1}.text()), "AAAAAAAAAAAAAAAAAAAAAQ");
  EXPECT_EQ((Uuid{0x0001020304050607, 0x08090a0bfbfffe0f}.text()), "AAECAwQFBgcICQoL-__-Dw");
  EXPECT_FALSE(Uuid::parse("AAAAAAAAAAAAAAAAAAAAQ"));
  EXPECT_FALSE(Uuid::parse("AAAAAAAAAAAAAAAAAAAA+Q"));
}

TEST(Uuid, GeneratedIdsParseBackAndNeverLookLikeAFlag) {
  sim::SeededRandom random(1);
  for (int round = 0; round < 1000; ++round) {
    const Uuid id = Uuid::generate(random);
    ASSERT_NE(id.text().front(), '-');
    ASSERT_EQ(Uuid::parse(id.text()), id);
  }
}

TEST(Logger, ControlCharactersCannotForgeALineOrDriveATerminal) {
  std::vector<std::pair<LogLevel, std::string>> lines;
  const Logger logger(
      [&](LogLevel level, std::string_view line) { lines.emplace_back(level, line); });
  logger.warn("topic {}", "a\nb\x1b[2J\xc2\x9b");
  logger.info("{}", "größe £ {}");
  EXPECT_THAT(lines, ElementsAre(std::pair(LogLevel::kWarning, R"(topic a\x0ab\x1b[2J\x9b)"),
                                 std::pair(LogLevel::kInfo, "größe £ {}")));
}

Result<int> doubled(const Result<int>& input) {
  MR_TRY(input);
  return 2 * *input;
}

TEST(Result, TryPassesASystemErrorOn) {
  EXPECT_THAT(doubled(2), IsOkAnd(4));
  EXPECT_THAT(doubled(system_error(ENOSPC, "cannot write a")),
              FailsWith(ErrorCode::kNoSpace, "cannot write a: No space left on device"));
  EXPECT_THAT(doubled(system_error(EXDEV, "")), FailsWith(ErrorCode::kIo));
}

TEST(Result, HasFailedOnlyWithItsOwnCode) {
  const Result<int> full = system_error(ENOSPC, "cannot write a");
  EXPECT_TRUE(full.failed_with(ErrorCode::kNoSpace));
  EXPECT_FALSE(full.failed_with(ErrorCode::kIo));
  EXPECT_FALSE(doubled(2).failed_with(ErrorCode::kNoSpace));
}

struct Member : ListHook<> {
  explicit Member(int number) : value(number) {}
  int value;
};

std::vector<int> drain(IntrusiveList<Member>& list) {
  std::vector<int> values;
  while (!list.empty()) {
    values.push_back(list.pop_front().value);
  }
  return values;
}

TEST(IntrusiveList, AMemberIsInOneListAndLeavesWhenDestroyed) {
  IntrusiveList<Member> first;
  IntrusiveList<Member> second;
  Member one(1);
  Member two(2);
  Member three(3);
  first.push_back(one);
  first.push_back(two);
  {
    Member brief(4);
    first.push_back(brief);
    first.push_front(three);
  }
  second.push_back(two);
  second.take_all(first);
  EXPECT_TRUE(first.empty());
  EXPECT_THAT(drain(second), ElementsAre(2, 3, 1));
  EXPECT_FALSE(one.linked());
}

}  // namespace
}  // namespace millrace
