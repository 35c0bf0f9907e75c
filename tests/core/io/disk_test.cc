#include "core/io/disk.h"

#include <climits>
#include <vector>

#include "core/runtime/gate.h"
#include "tests/support/any_runtime.h"

namespace millrace {
namespace {

using enum OpenMode;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

/// The Disk's calls, with names in the test's directory.
class AnyDisk : public AnyRuntime {
 public:
  Disk& disk() { return shard(0).disk; }
  auto open(const char* name, OpenMode mode, bool direct = false) {
    return disk().open(path(name), {mode, direct});
  }
  auto put(const char* name, const char* text) { return write_file(disk(), path(name), text); }
  auto get(const char* name) { return read_file(disk(), path(name)); }
  auto list(const char* name) { return disk().list(path(name)); }
  auto make_directory(const char* name) { return disk().make_directory(path(name)); }
  auto sync_directory(const char* name) { return disk().sync_directory(path(name)); }
  auto rename(const char* from, const char* to) { return disk().rename(path(from), path(to)); }
  auto remove_file(const char* name) { return disk().remove_file(path(name)); }
  auto remove_directory(const char* name) { return disk().remove_directory(path(name)); }

  Buffer random_blocks(size_t count) {
    const Buffer buffer = shard(0).buffers.allocate(count * kBlockBytes);
    const std::string bytes = random_.bytes(count * kBlockBytes);
    std::memcpy(buffer.data(), bytes.data(), bytes.size());
    return buffer.slice(0, bytes.size());
  }

 private:
  sim::SeededRandom random_{1};
};
RUN_ON_EVERY_RUNTIME(AnyDisk, "DepthOne", "Iopoll");

Task<Result<void>> write_text(File& file, uint64_t position, const char* text) {
  const std::array parts{as_bytes(text)};
  co_return co_await file.write_at(position, parts, Sync::kNo);
}

Task<std::string> read_text(File& file, uint64_t position, size_t length) {
  std::string text(length, '?');
  const MutableBytes into = std::as_writable_bytes(std::span(text));
  const auto count = co_await file.read_at(position, into);
  text.resize(count.value());
  co_return text;
}

CO_TEST_P(AnyDisk, AFileIsAbandonedOnlyWithoutANameAndWithoutAnotherUser) {
  auto file = co_await test.open("a", kCreate);
  auto other = co_await test.open("b", kCreate);
  const auto reader = co_await test.open("b", kRead);
  CO_EXPECT_THAT(co_await (*file)->is_abandoned(), false);
  CO_EXPECT_THAT(co_await test.remove_file("a"), IsOk());
  CO_EXPECT_THAT(co_await test.remove_file("b"), IsOk());
  CO_EXPECT_THAT(co_await test.sync_directory("."), IsOk());
  CO_EXPECT_THAT(co_await (*file)->is_abandoned(), true);
  CO_EXPECT_THAT(co_await (*other)->is_abandoned(), false);
}

CO_TEST_P(AnyDisk, ModesDecideWhatIsMadeKeptAndEmptied) {
  CO_EXPECT_THAT(co_await test.open("a", kRead), FailsWith(ErrorCode::kNotFound, test.path("a")));
  CO_EXPECT_THAT(co_await test.open("a", kWrite), FailsWith(ErrorCode::kNotFound));
  CO_EXPECT_THAT(co_await test.open("missing/a", kCreate), FailsWith(ErrorCode::kNotFound));
  CO_ASSERT_OK(co_await test.put("a", "kept"));
  CO_ASSERT_OK(co_await test.open("a", kCreate));
  CO_EXPECT_THAT(co_await test.get("a"), IsOkAnd("kept"));
  CO_ASSERT_OK(co_await test.open("a", kReplace));
  CO_EXPECT_THAT(co_await test.get("a"), IsOkAnd(""));

  const auto file = co_await test.open("a", kRead);
  CO_ASSERT_OK(file);
  CO_EXPECT_THAT(co_await write_text(**file, 0, "x"), FailsWith(ErrorCode::kIo, test.path("a")));
}

CO_TEST_P(AnyDisk, GapsReadAsZerosAndReadsStopAtTheEnd) {
  const auto opened = co_await test.open("a", kCreate);
  CO_ASSERT_OK(opened);
  File& file = **opened;
  constexpr uint64_t kFar = 5 * kGiB;
  CO_ASSERT_OK(co_await write_text(file, kFar - 1, "abc"));
  CO_EXPECT_THAT(co_await file.size(), IsOkAnd(kFar + 2));
  file.read_ahead(kFar, kMiB);
  CO_EXPECT_THAT(co_await read_text(file, kFar - 3, 100), std::string("\0\0abc", 5));
  CO_EXPECT_THAT(co_await read_text(file, kFar + 2, 100), "");
}

CO_TEST_P(AnyDisk, AllocateOnlyGrowsAndTruncateForgets) {
  CO_ASSERT_OK(co_await test.put("a", "abcdef"));
  const auto opened = co_await test.open("a", kWrite);
  CO_ASSERT_OK(opened);
  File& file = **opened;
  CO_ASSERT_OK(co_await file.allocate(0, 2));
  CO_EXPECT_THAT(co_await file.size(), IsOkAnd(6));
  CO_ASSERT_OK(co_await file.truncate(3));
  CO_ASSERT_OK(co_await file.allocate(1, 4));
  CO_ASSERT_OK(co_await file.sync());
  CO_ASSERT_OK(co_await file.drop_cache());
  CO_EXPECT_THAT(co_await read_text(file, 0, 100), std::string("abc\0\0", 5));
}

Task<> write_more_parts_than_one_call_takes(AnyDisk& test, bool direct) {
  const Buffer source = test.random_blocks(IOV_MAX + 10);
  std::vector<Bytes> parts;
  for (size_t start = 0; start < source.size(); start += kBlockBytes) {
    parts.emplace_back(source.bytes().subspan(start, kBlockBytes));
    parts.emplace_back(source.bytes().first(0));
  }
  const auto file = co_await test.open("a", kReplace, direct);
  CO_ASSERT_OK(file);
  CO_ASSERT_OK(co_await (*file)->write_at(kBlockBytes, parts, Sync::kYes));
  const auto contents = co_await test.get("a");
  CO_ASSERT_OK(contents);
  EXPECT_TRUE(*contents == std::string(kBlockBytes, '\0').append(as_text(source.bytes())));
}

CO_TEST_P(AnyDisk, AWriteTakesAnyNumberOfParts) {
  co_await write_more_parts_than_one_call_takes(test, false);
  co_await write_more_parts_than_one_call_takes(test, true);
}

CO_TEST_P(AnyDisk, ADirectReadIsShortAtAnUnalignedEnd) {
  CO_ASSERT_OK(co_await test.put("a", "abc"));
  const auto file = co_await test.open("a", kRead, true);
  CO_ASSERT_OK(file);
  const Buffer buffer = test.random_blocks(2);
  const MutableBytes into = buffer.bytes();
  CO_EXPECT_THAT(co_await (*file)->read_at(0, into), IsOkAnd(3));
  EXPECT_EQ(as_text(into.first(3)), "abc");
  CO_EXPECT_THAT(co_await (*file)->read_at(kBlockBytes, into), IsOkAnd(0));
}

Task<> write_block(File& file, Bytes source, size_t position) {
  const std::array parts{source.subspan(position, kBlockBytes)};
  CO_EXPECT_OK(co_await file.write_at(position, parts, Sync::kNo));
}

CO_TEST_P(AnyDisk, ThousandsOfWritesCanBeInFlight) {
  const Buffer source = test.random_blocks(2500);
  const auto file = co_await test.open("a", kCreate, true);
  CO_ASSERT_OK(file);
  const size_t size = source.size();
  CO_ASSERT_OK(co_await (*file)->allocate(0, size));
  Gate gate(shard.scheduler);
  for (size_t position = 0; position < size; position += kBlockBytes) {
    gate.spawn(write_block(**file, source.bytes(), position));
  }
  co_await gate.drain();
  const auto contents = co_await test.get("a");
  CO_ASSERT_OK(contents);
  EXPECT_TRUE(*contents == as_text(source.bytes()));
}

CO_TEST_P(AnyDisk, WrittenBytesAndFlushesAreCounted) {
  const Buffer source = test.random_blocks(2);
  const std::array parts{Bytes(source.bytes())};
  const auto file = co_await test.open("a", kCreate, true);
  CO_ASSERT_OK(file);
  CO_ASSERT_OK(co_await (*file)->write_at(0, parts, Sync::kNo));
  EXPECT_EQ(shard.metrics.flushes.value(), 0);
  CO_ASSERT_OK(co_await (*file)->write_at(0, parts, Sync::kYes));
  CO_ASSERT_OK(co_await (*file)->sync());
  CO_ASSERT_OK(co_await test.sync_directory(""));
  EXPECT_EQ(shard.metrics.flushes.value(), 2);
  EXPECT_EQ(shard.metrics.written_bytes.value(), 4 * kBlockBytes);
}

CO_TEST_P(AnyDisk, AnOpenFileOutlivesItsName) {
  CO_ASSERT_OK(co_await test.put("a", "old"));
  CO_ASSERT_OK(co_await test.put("b", "new"));
  const auto replaced = co_await test.open("a", kRead);
  const auto removed = co_await test.open("b", kRead);
  CO_ASSERT_OK(co_await test.rename("b", "a"));
  CO_EXPECT_THAT(co_await test.get("a"), IsOkAnd("new"));
  CO_ASSERT_OK(co_await test.remove_file("a"));
  CO_EXPECT_THAT(co_await test.list(""), IsOkAnd(IsEmpty()));
  CO_EXPECT_THAT(co_await read_text(*replaced.value(), 0, 9), "old");
  CO_EXPECT_THAT(co_await read_text(*removed.value(), 0, 9), "new");
}

CO_TEST_P(AnyDisk, DirectoriesAreListedInOrderAndMoveWithTheirFiles) {
  CO_ASSERT_OK(co_await test.put("c", ""));
  CO_ASSERT_OK(co_await test.make_directory("d"));
  CO_ASSERT_OK(co_await test.put("d/inner", "text"));
  CO_ASSERT_OK(co_await test.put("a", ""));
  CO_ASSERT_OK(co_await test.rename("d", "b"));
  CO_ASSERT_OK(co_await test.sync_directory(""));
  CO_EXPECT_THAT(
      co_await test.list(""),
      IsOkAnd(ElementsAre(FieldsAre("a", false), FieldsAre("b", true), FieldsAre("c", false))));
  CO_EXPECT_THAT(co_await test.get("b/inner"), IsOkAnd("text"));
}

CO_TEST_P(AnyDisk, ErrorsHaveACodeAndNameThePath) {
  const auto missing = FailsWith(ErrorCode::kNotFound, test.path("x"));
  CO_EXPECT_THAT(co_await test.list("x"), missing);
  CO_EXPECT_THAT(co_await test.sync_directory("x"), missing);
  CO_EXPECT_THAT(co_await test.make_directory("x/y"), missing);
  CO_EXPECT_THAT(co_await test.rename("x", "y"), missing);
  CO_EXPECT_THAT(co_await test.remove_file("x"), missing);
  CO_EXPECT_THAT(co_await test.remove_directory("x"), missing);

  CO_ASSERT_OK(co_await test.make_directory("d"));
  CO_ASSERT_OK(co_await test.put("d/f", ""));
  const auto taken = FailsWith(ErrorCode::kAlreadyExists, test.path("d"));
  CO_EXPECT_THAT(co_await test.make_directory("d"), taken);
  CO_EXPECT_THAT(co_await test.make_directory("d/f"), taken);
  CO_EXPECT_THAT(co_await test.remove_directory("d"), taken);

  const auto wrong_kind = FailsWith(ErrorCode::kIo, test.path("d"));
  CO_EXPECT_THAT(co_await test.open("d", kWrite), wrong_kind);
  CO_EXPECT_THAT(co_await test.remove_file("d"), wrong_kind);
  CO_EXPECT_THAT(co_await test.list("d/f"), wrong_kind);
  CO_EXPECT_THAT(co_await test.open("d/f/g", kCreate), wrong_kind);

  const std::string too_long = test.path(std::string(NAME_MAX + 1, 'n'));
  CO_EXPECT_THAT(co_await shard.disk.make_directory(too_long), FailsWith(ErrorCode::kIo, "long"));
}

CO_TEST_P(AnyDisk, ALockIsHeldUntilItsFileIsClosed) {
  auto first = co_await test.open("lock", kCreate);
  const auto second = co_await test.open("lock", kCreate);
  EXPECT_THAT(first.value()->try_lock(), IsOk());
  EXPECT_THAT(second.value()->try_lock(), FailsWith(ErrorCode::kBusy, test.path("lock")));
  first->reset();
  EXPECT_THAT(second.value()->try_lock(), IsOk());
}

CO_TEST_P(AnyDisk, SmallFilesAreReplacedWholeInDirectoriesMadeOnDemand) {
  const std::string directory = test.path("a/b//c/");
  const std::string file = join_path(directory, "file");
  CO_ASSERT_OK(co_await make_directories(shard.disk, directory));
  CO_ASSERT_OK(co_await make_directories(shard.disk, directory));
  for (const std::string contents : std::array{"the longer one", "short", ""}) {
    CO_ASSERT_OK(co_await replace_file(shard.disk, file, contents));
    CO_EXPECT_THAT(co_await read_file(shard.disk, file), IsOkAnd(contents));
  }
  CO_EXPECT_THAT(co_await test.list("a/b/c"), IsOkAnd(ElementsAre(FieldsAre("file", false))));
  CO_ASSERT_OK(co_await remove_directory_and_files(shard.disk, directory));
  CO_EXPECT_THAT(co_await test.list("a/b"), IsOkAnd(IsEmpty()));
}

CO_TEST_P(AnyDisk, AHugeFileIsNotReadAsASmallOne) {
  const auto file = co_await test.open("a", kCreate);
  CO_ASSERT_OK(co_await file.value()->truncate(kSmallFileBytesMax + 1));
  CO_EXPECT_THAT(co_await test.get("a"), FailsWith(ErrorCode::kTooLarge, test.path("a")));
}

}  // namespace
}  // namespace millrace
