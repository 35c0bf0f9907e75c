#include "storage/recovery/kept_bytes.h"

#include <algorithm>
#include <array>

#include "core/io/small_files.h"
#include "storage/segment/segment_name.h"

namespace millrace {
namespace {

constexpr uint64_t kCopyBytes = 16 * kKiB;

Task<Result<void>> apply_redo_file(Disk& disk, const std::string& directory, PairedName name) {
  const std::string segment_file = segment_path(directory, name.base, kLogSuffix);
  const OpenOptions options{.mode = OpenMode::kWrite};
  const auto segment = co_await disk.open(segment_file, options);
  MR_CO_TRY(segment);
  const auto size = co_await (*segment)->size();
  MR_CO_TRY(size);
  if (*size < static_cast<uint64_t>(name.second)) {
    co_return Result<void>{};
  }
  const std::string path = name.path(directory, kRedoSuffix);
  const auto bytes = co_await read_file(disk, path, INT32_MAX);
  MR_CO_TRY(bytes);
  const std::array parts{as_bytes(*bytes)};
  MR_CO_TRY(co_await (*segment)->write_at(name.second, parts, Sync::kNo));
  MR_CO_TRY(co_await (*segment)->sync());
  MR_CO_TRY(co_await (*segment)->drop_cache());
  MR_CO_TRY(co_await disk.remove_file(path));
  co_return co_await disk.sync_directory(directory);
}

}  // namespace

Task<Result<bool>> is_all_zeros(ForwardReader& reader, uint64_t from, uint64_t to) {
  for (; from < to; from += kCopyBytes) {
    const auto piece = co_await reader.view(from, std::min(kCopyBytes, to - from));
    MR_CO_TRY(piece);
    if (as_text(*piece).find_first_not_of('\0') != std::string_view::npos) {
      co_return false;
    }
  }
  co_return true;
}

Task<Result<std::string>> keep_cut_bytes(ShardContext& shard, ForwardReader& reader,
                                         std::string directory, Offset base, uint64_t from,
                                         uint64_t to) {
  const std::string path = segment_path(
      directory, base, fmt::format(".{}.{}{}", from, shard.clock.wall_time().value, kCutSuffix));
  const OpenOptions options{.mode = OpenMode::kReplace};
  const auto file = co_await shard.disk.open(path, options);
  MR_CO_TRY(file);
  MR_CO_TRY(co_await (*file)->allocate(0, to - from));
  for (uint64_t at = from; at < to; at += kCopyBytes) {
    const auto piece = co_await reader.view(at, std::min(kCopyBytes, to - at));
    MR_CO_TRY(piece);
    const std::array parts{*piece};
    MR_CO_TRY(co_await (*file)->write_at(at - from, parts, Sync::kNo));
  }
  MR_CO_TRY(co_await (*file)->sync());
  MR_CO_TRY(co_await shard.disk.sync_directory(directory));
  co_return path;
}

Task<Result<void>> keep_redo_bytes(Disk& disk, std::string directory, FilePlace place,
                                   std::string bytes) {
  MR_CO_TRY(co_await make_directories(disk, directory));
  const PairedName name{place.segment, static_cast<int64_t>(place.position)};
  const std::string path = name.path(directory, kRedoSuffix);
  co_return co_await replace_file(disk, path, std::move(bytes));
}

Task<Result<void>> apply_redo_files(Disk& disk, std::string directory,
                                    const PartitionContents& found) {
  for (const std::string& path : found.other_files) {
    const auto name = PairedName::parse(last_name_of(path), kRedoSuffix);
    if (name && std::ranges::binary_search(found.segments, name->base)) {
      MR_CO_TRY(co_await apply_redo_file(disk, directory, *name));
    }
  }
  co_return Result<void>{};
}

}  // namespace millrace
