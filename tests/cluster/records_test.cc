#include "engine/cluster/records.h"

#include <fmt/ranges.h>

#include "engine/api/users.h"
#include "tests/support/matchers.h"

namespace millrace {
namespace {

/// `hex` is what a cluster may have stored, and so must never change.
template <class Record>
void expect_stored_as(const Record& record, std::string_view hex) {
  const std::string value = encode_record(record);
  const std::vector<uint8_t> bytes(value.begin(), value.end());
  EXPECT_EQ(fmt::format("{:02x}", fmt::join(bytes, "")), hex);
  EXPECT_EQ(encode_record(decode_record<Record>(value).value()), value);
  for (size_t size = 0; size < value.size(); ++size) {
    EXPECT_THAT(decode_record<Record>(value.substr(0, size)), FailsWith(ErrorCode::kCorrupt));
  }
}

TEST(ClusterRecords, VersionOneStaysAsItIs) {
  expect_stored_as(Registration{{3}, NodeStatus::kServing, {{"L", {"a", 1}}}, {"b", 2}, 4, "r"},
                   "4d524e44000100000000000000030100000001000000014c00000001610001000000016200"
                   "020000000400000001722a5465aa");
  expect_stored_as(User{"u", {{Mechanism::kScramSha512, 4096, "s", "k", "v"}}},
                   "4d525553000100000001750000000102000010000000000173000000016b0000000176c4fc"
                   "6cca");
  expect_stored_as(StartMark{{3}}, "4d525354000100000000000000034e8c60c5");
  expect_stored_as(ControllerClaim{{2}, 9}, "4d52435400010000000200000000000000093f4f5e79");
  expect_stored_as(TopicEntry{{1, 2}, {5}, {{"k", "v"}}, {{{1}, {2}}, {{3}}}},
                   "4d5254450001000000000000000100000000000000020000000500000001000000016b000000"
                   "0176000000020000000200000001000000020000000100000003faed9c7e");
  expect_stored_as(PartitionState{{{1}, {6}, {{1}, {2}}, {{1}}, {{2}}, {{3}}, {{4}}, {{5}}},
                                  {7},
                                  2,
                                  {{{3}, {{4}, {99}}}},
                                  Wish::kUncleanLeader},
                   "4d52505300010000000100000006000000000000000700000002000000010000000200000001"
                   "0000000100000002000000010000000200000001000000030000000400000000000000630000"
                   "0001000000030000000100000004000000010000000502f9806344");
  expect_stored_as(Tombstone{8, {{1}}}, "4d525453000100000008000000010000000128fb20bd");
}

TEST(ClusterRecords, ALaterVersionIsRefused) {
  BinaryWriter writer(Tombstone::kMagic, kRecordVersion + 1);
  EXPECT_THAT(decode_record<Tombstone>(std::move(writer).finish()),
              FailsWith(ErrorCode::kUnsupported));
}

}  // namespace
}  // namespace millrace
