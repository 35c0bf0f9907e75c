#include <algorithm>
#include <deque>

#include "storage/segment/index_file.h"
#include "storage/segment/segment_file.h"
#include "storage/segment/segment_index.h"
#include "storage/segment/segment_name.h"
#include "tests/sim/sim_file.h"
#include "tests/support/coroutine_test.h"

namespace millrace {
namespace {

using namespace std::string_view_literals;

class Segments : public testing::Test {
 protected:
  template <class T>
  T run(Task<T> task) {
    return node.runtime.block_on(std::move(task));
  }

  sim::SeededRandom random{1};
  sim::Simulation node;
  SegmentResources resources{
      node.runtime.shard(), {.directory = "/", .tail_cache_bytes = 16 * kKiB, .open_files_max = 2}};
  SegmentContext& context = resources.context;
};

TEST(SegmentName, IsTwentyDigitsAndTheSuffix) {
  EXPECT_EQ(segment_path("d", Offset{42}, kLogSuffix), "d/00000000000000000042.log");
  EXPECT_EQ(parse_segment_name("09223372036854775807.log"), Offset{INT64_MAX});
  for (const char* const name : {"", "42.log", "00000000000000000042", "00000000000000000042.index",
                                 "00000000000000000042.log.deleted", "99999999999999999999.log"}) {
    EXPECT_FALSE(parse_segment_name(name)) << name;
  }
}

TEST_F(Segments, TheFileCacheClosesTheLeastRecentlyUsedFileThatNobodyHolds) {
  std::deque<CachedFile> files;
  for (const char* const path : {"/a", "/b", "/c"}) {
    node.files.put(path, "");
    files.emplace_back(context.files, path, OpenOptions{});
  }
  for (const size_t index : {0, 1, 0, 2, 0}) {
    ASSERT_THAT(run(files[index].get()), IsOk());
  }
  EXPECT_EQ(node.files.operations(), 3);
  EXPECT_EQ(node.files.open_files(), 2);
  const auto held = run(files[0].get());
  files.clear();
  EXPECT_EQ(node.files.open_files(), 1);
}

TEST_F(Segments, IndexLookupsAgreeWithAScanWhereverTheEntriesAre) {
  IndexFile index(context, "/index", kTimeIndexFormat, 0);
  std::vector<IndexEntry> entries{{.key = int64_t{1} << 40, .value = 5}};
  index.add(entries.back());
  for (int round = 0; round < 8; ++round) {
    for (uint64_t count = random.below(500); count > 0; --count) {
      const auto step = static_cast<int64_t>(random.between(1, 3));
      entries.push_back({entries.back().key + step, entries.back().value + 2 * step});
      index.add(entries.back());
    }
    ASSERT_THAT(run(index.store(random.below(index.pending() + 1))), IsOk());
  }
  ASSERT_GT(node.files.size("/index"), 4 * kBlockBytes);

  for (const auto field : {&IndexEntry::key, &IndexEntry::value}) {
    for (size_t at = 0; at < entries.size(); ++at) {
      EXPECT_EQ(run(index.floor(field, entries[at].*field)).value()->key, entries[at].key);
      const auto before = run(index.floor(field, entries[at].*field - 1)).value();
      ASSERT_EQ(before ? before->key : -1, at > 0 ? entries[at - 1].key : -1);
    }
  }
}

TEST_F(Segments, WhatACrashLeftBeyondTheStoredEntriesIsIgnoredAndThenCut) {
  node.files.put("/index", "\0\0\0\1\0\0\0\2\0\0\0\0torn bytes that follow"sv);
  IndexFile index(context, "/index", kOffsetIndexFormat, 1);
  EXPECT_EQ(run(index.floor(&IndexEntry::key, INT64_MAX)).value()->value, 2);
  index.add({3, 4});
  ASSERT_THAT(run(index.store(1)), IsOk());
  EXPECT_EQ(node.files.read("/index"), "\0\0\0\1\0\0\0\2\0\0\0\3\0\0\0\4"sv);
}

TEST_F(Segments, IndexEntriesNameTheLastOffsetOfTheirBatchAsKafkasDo) {
  const std::string directory = "/";
  SegmentIndex index(context, directory, Offset{100}, {});
  const std::array<int64_t, 5> times{5, 7, 6, 6, 9};
  for (size_t number = 0; number < times.size(); ++number) {
    std::array<std::byte, kBatchHeaderBytes> header{};
    store_big_endian<int64_t>(&header[batch_field::kBaseOffset],
                              100 + 3 * static_cast<int64_t>(number));
    store_big_endian<int32_t>(&header[batch_field::kLastOffsetDelta], 2);
    store_big_endian(&header[batch_field::kMaxTimestamp], times[number]);
    index.add(BatchHeader(header), 0x100 * number, 0x200);
  }
  index.add_latest_time();
  ASSERT_THAT(run(index.store(index.summary_with_pending().stored)), IsOk());
  EXPECT_EQ(node.files.read("/00000000000000000100.index"), "\0\0\0\x0b\0\0\3\0"sv);
  EXPECT_EQ(node.files.read("/00000000000000000100.timeindex"),
            "\0\0\0\0\0\0\0\7\0\0\0\5"
            "\0\0\0\0\0\0\0\x09\0\0\0\x0e"sv);
}

/// Also expects that nothing is spliced from a block that will be written again.
std::string bytes_of(const std::vector<Extent>& extents, uint64_t written) {
  std::string bytes;
  for (const Extent& extent : extents) {
    if (extent.file) {
      EXPECT_LE(extent.position + extent.size, block_floor(written));
      bytes += static_cast<sim::SimFile&>(*extent.file).splice(extent.position, extent.size);
    } else {
      bytes += as_text(extent.memory.bytes());
    }
  }
  return bytes;
}

TEST_F(Segments, AnyRangeReadsBackWhetherItIsInTheTailTheFileOrBoth) {
  std::string model = random.bytes(100);
  node.files.put("/log", model);
  SegmentFile file(context, "/log", model.size());
  for (int round = 0; round < 300; ++round) {
    const std::string bytes = random.bytes(random.between(1, random.one_in(20) ? 50'000 : 3000));
    file.append(as_bytes(bytes));
    model += bytes;
    if (random.one_in(2)) {
      const uint64_t end =
          random.one_in(2) ? file.size() : random.between(file.written(), file.size());
      const Sync sync = random.one_in(2) ? Sync::kYes : Sync::kNo;
      ASSERT_THAT(run(file.write(end, sync, kGiB)), IsOk());
      const sim::Filesystem image = node.files.crash_image(
          sync == Sync::kYes ? sim::Crash::kPowerCut : sim::Crash::kProcessKilled, random.next());
      ASSERT_TRUE(image.read("/log").starts_with(std::string_view(model).substr(0, end)));
    }
    if (random.one_in(4)) {
      context.tails.evict_all();
    }

    const uint64_t from = model.size() - random.between(1, std::min<size_t>(model.size(), 60'000));
    const uint64_t to = random.between(from + 1, model.size());
    std::vector<Extent> extents;
    ASSERT_THAT(run(file.lend(from, to, extents)), IsOk());
    ASSERT_TRUE(bytes_of(extents, file.written()) == model.substr(from, to - from));
    ASSERT_TRUE(as_text(run(file.read(from, to)).value().bytes()) == model.substr(from, to - from));
  }
  ASSERT_THAT(run(file.write(file.size(), Sync::kYes, kGiB)), IsOk());
  ASSERT_THAT(run(file.trim()), IsOk());
  EXPECT_TRUE(node.files.read("/log") == model);
  EXPECT_EQ(context.tails.unwritten_bytes(), 0);
  EXPECT_LE(context.shard.buffers.used(), 16 * kKiB);
}

}  // namespace
}  // namespace millrace
