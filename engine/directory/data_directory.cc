#include "engine/directory/data_directory.h"

#include <algorithm>
#include <array>

#include "core/io/file_lock.h"
#include "core/io/small_files.h"
#include "core/settings/properties.h"
#include "storage/recovery/partition_directory.h"
#include "storage/segment/space.h"

namespace millrace {
namespace {

constexpr std::string_view kLockFile = ".lock";
constexpr std::string_view kMetadataFile = "millrace.metadata";
constexpr std::array kKafkasMarks{kKafkaCleanStopFile, kKafkaRecoveryFile};

Error unusable(const Error& cause) {
  return make_error(cause.code, "{}; choose a --data-dir that this user can write to",
                    cause.message);
}

Error in_use(std::string_view path) {
  return make_error(ErrorCode::kBusy,
                    "{} is locked by another process, or listed under two names; stop that process "
                    "or choose another --data-dir",
                    path);
}

}  // namespace

Task<Result<void>> DataDirectory::examine() {
  MR_CO_TRY(co_await list());
  if (has_file(kLockFile)) {
    MR_CO_TRY(co_await lock());
    MR_CO_TRY(co_await list());  // We may have waited for its last user.
  }
  if (has_file(kIdentityFile)) {
    const std::string path = identity_path();
    auto text = co_await read_file(shard_.disk, path, kPropertiesBytesMax);
    MR_CO_TRY(text);
    auto identity = Identity::parse(std::move(*text), path);
    MR_CO_TRY(identity);
    identity_ = std::move(*identity);
    id = identity_.directory.value_or(Uuid{});
  }
  co_return Result<void>{};
}

Task<Result<void>> DataDirectory::claim() {
  const auto made = co_await make_directories(shard_.disk, path_);
  if (!made) {
    co_return unusable(made.error());
  }
  if (!lock_) {
    MR_CO_TRY(co_await lock());
    auto examined = files_;
    examined.emplace(kLockFile);
    MR_CO_TRY(co_await list());
    if (files_ != examined) {  // Somebody came and went while it had no lock.
      co_return in_use(path_);
    }
  }
  // So that a full drive has room for the start. The storage makes it again.
  const std::string ballast = join_path(path_, Space::kBallastFile);
  MR_CO_TRY(co_await remove_if_present(shard_.disk, ballast));
  // A killed process may have left a rename or a removal that a power cut could still undo.
  co_return co_await shard_.disk.sync_directory(path_);
}

Task<Result<void>> DataDirectory::label(const ClusterId& cluster, NodeId node) {
  const std::string text = identity_.completed(cluster, node, id);
  if (text != identity_.text) {
    const std::string path = identity_path();
    MR_CO_TRY(co_await replace_file(shard_.disk, path, text));
  }
  if (has_kafkas_marks()) {
    for (const std::string_view name : kKafkasMarks) {
      const std::string path = join_path(path_, name);
      MR_CO_TRY(co_await remove_if_present(shard_.disk, path));
    }
    MR_CO_TRY(co_await shard_.disk.sync_directory(path_));
  }
  co_return Result<void>{};
}

std::string DataDirectory::identity_path() const {
  return join_path(path_, kIdentityFile);
}

std::string DataDirectory::metadata_path() const {
  return join_path(path_, kMetadataFile);
}

bool DataDirectory::is_blank() const {
  return !failure && partitions_.empty() && !has_file(kIdentityFile) && !has_file(kMetadataFile);
}

bool DataDirectory::has_journals() const {
  return std::ranges::any_of(files_, [](std::string_view name) {
    return name.starts_with("millrace.") && name.ends_with(".journal");
  });
}

bool DataDirectory::has_kafkas_marks() const {
  return std::ranges::any_of(kKafkasMarks, [this](auto name) { return has_file(name); });
}

Task<Result<void>> DataDirectory::lock() {
  const std::string path = join_path(path_, kLockFile);
  const OpenOptions options{.mode = OpenMode::kCreate};
  auto file = co_await shard_.disk.open(path, options);
  if (!file) {
    co_return unusable(file.error());
  }
  const auto locked = co_await lock_file(shard_.scheduler, **file);
  if (!locked) {
    co_return locked.error().code == ErrorCode::kBusy ? in_use(path_) : locked.error();
  }
  lock_ = std::move(*file);
  co_return Result<void>{};
}

Task<Result<void>> DataDirectory::list() {
  partitions_.clear();
  files_.clear();
  const auto entries = co_await shard_.disk.list(path_);
  if (!entries) {
    co_return entries.error().code == ErrorCode::kNotFound ? Result<void>{}
                                                           : unusable(entries.error());
  }
  for (const DirectoryEntry& entry : *entries) {
    if (!entry.is_directory) {
      files_.insert(entry.name);
    } else if (is_partition_name(entry.name) && entry.name != "__cluster_metadata-0") {
      partitions_.insert(entry.name);
    }
  }
  co_return Result<void>{};
}

}  // namespace millrace
