#include "core/io/small_files.h"

#include <array>

namespace millrace {

std::string parent_of(std::string_view path) {
  const size_t slash = path.rfind('/', path.find_last_not_of('/'));
  if (slash == std::string_view::npos) {
    return ".";
  }
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

std::string join_path(std::string_view directory, std::string_view name) {
  return fmt::format("{}{}{}", directory, directory.ends_with('/') ? "" : "/", name);
}

std::string_view last_name_of(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

Task<Result<uint64_t>> file_size(Disk& disk, std::string path) {
  const OpenOptions options{.mode = OpenMode::kRead};
  const auto file = co_await disk.open(std::move(path), options);
  MR_CO_TRY(file);
  co_return co_await (*file)->size();
}

Task<Result<std::string>> read_file(Disk& disk, std::string path, size_t bytes_max) {
  const OpenOptions options{.mode = OpenMode::kRead};
  const auto file = co_await disk.open(path, options);
  MR_CO_TRY(file);
  const auto size = co_await (*file)->size();
  MR_CO_TRY(size);
  if (*size > bytes_max) {
    co_return make_error(ErrorCode::kTooLarge, "{} has {} bytes, and the limit is {}", path, *size,
                         bytes_max);
  }
  std::string contents(*size, '\0');
  const MutableBytes into = std::as_writable_bytes(std::span(contents));
  const auto count = co_await (*file)->read_at(0, into);
  MR_CO_TRY(count);
  contents.resize(*count);
  co_return contents;
}

Task<Result<void>> write_file(Disk& disk, std::string path, std::string contents) {
  const OpenOptions options{.mode = OpenMode::kReplace};
  const auto file = co_await disk.open(std::move(path), options);
  MR_CO_TRY(file);
  if (!contents.empty()) {
    MR_CO_TRY(co_await (*file)->allocate(0, contents.size()));
  }
  const std::array parts{as_bytes(contents)};
  MR_CO_TRY(co_await (*file)->write_at(0, parts, Sync::kNo));
  co_return co_await (*file)->sync();
}

Task<Result<void>> replace_file(Disk& disk, std::string path, std::string contents) {
  const std::string temporary = path + ".tmp";
  const std::string parent = parent_of(path);
  MR_CO_TRY(co_await write_file(disk, temporary, std::move(contents)));
  MR_CO_TRY(co_await disk.rename(temporary, path));
  co_return co_await disk.sync_directory(parent);
}

Task<Result<void>> make_directories(Disk& disk, std::string path) {
  const std::string parent = parent_of(path);
  if (parent == path) {
    co_return Result<void>{};
  }
  MR_CO_TRY(co_await make_directories(disk, parent));
  const auto made = co_await disk.make_directory(path);
  if (!made && made.error().code != ErrorCode::kAlreadyExists) {
    co_return made;
  }
  // One that exists may be the unsynced work of a killed process. It may also be somebody else's,
  // in a parent that this user cannot sync.
  const auto synced = co_await disk.sync_directory(parent);
  const bool not_ours = !made && !synced && synced.error().code != ErrorCode::kIo;
  co_return not_ours ? Result<void>{} : synced;
}

Task<Result<void>> remove_if_present(Disk& disk, std::string path) {
  const auto removed = co_await disk.remove_file(std::move(path));
  co_return removed.failed_with(ErrorCode::kNotFound) ? Result<void>{} : removed;
}

Task<Result<void>> remove_directory_and_files(Disk& disk, std::string path) {
  const auto entries = co_await disk.list(path);
  MR_CO_TRY(entries);
  for (const DirectoryEntry& entry : *entries) {
    const std::string file = join_path(path, entry.name);
    MR_CO_TRY(co_await disk.remove_file(file));
  }
  co_return co_await disk.remove_directory(path);
}

}  // namespace millrace
