#include "engine/metadata/data_directory.h"

#include "core/io/file_lock.h"
#include "core/io/small_files.h"
#include "core/settings/properties.h"
#include "engine/metadata/file/file_metadata_store.h"
#include "storage/recovery/partition_directory.h"

namespace millrace {
namespace {

constexpr std::string_view kLockFile = ".lock";
constexpr std::string_view kIdentityFile = "meta.properties";
constexpr std::string_view kStoreFile = "millrace.metadata";
constexpr std::string_view kClusterIdKey = "/cluster_id";

Error unusable(const Error& cause) {
  return make_error(cause.code, "{}; choose a --data-dir that this user can write to",
                    cause.message);
}

Task<Result<std::unique_ptr<File>>> lock_directory(ShardContext& shard, const std::string& path) {
  const auto made = co_await make_directories(shard.disk, path);
  if (!made) {
    co_return unusable(made.error());
  }
  const std::string lock_path = join_path(path, kLockFile);
  const OpenOptions options{.mode = OpenMode::kCreate};
  auto file = co_await shard.disk.open(lock_path, options);
  if (!file) {
    co_return unusable(file.error());
  }

  const auto locked = co_await lock_file(shard.scheduler, **file);
  if (!locked && locked.error().code == ErrorCode::kBusy) {
    co_return make_error(ErrorCode::kBusy,
                         "{} is locked by another process; stop that or choose another --data-dir",
                         path);
  }
  MR_CO_TRY(locked);
  co_return std::move(*file);
}

/// Only a directory without a history may start with an empty store.
Task<Result<void>> check_unused(Disk& disk, const std::string& path) {
  const auto entries = co_await disk.list(path);
  MR_CO_TRY(entries);
  for (const DirectoryEntry& entry : *entries) {
    if (entry.name == kIdentityFile || (entry.is_directory && is_partition_name(entry.name))) {
      co_return make_error(ErrorCode::kUnsupported,
                           "{} holds {} but no {}; restore that file or choose an empty --data-dir",
                           path, entry.name, kStoreFile);
    }
  }
  co_return Result<void>{};
}

Task<Result<Uuid>> cluster_id_of(ShardContext& shard, const std::string& path,
                                 MetadataStore& store) {
  const std::string key(kClusterIdKey);
  const auto entry = co_await store.get(key);
  if (entry) {
    const std::optional<Uuid> id = Uuid::parse(entry->value);
    if (!id) {
      co_return make_error(ErrorCode::kCorrupt, "the metadata at {} is not an id", key);
    }
    co_return *id;
  }
  if (entry.error().code != ErrorCode::kNotFound) {
    co_return entry.error();
  }
  MR_CO_TRY(co_await check_unused(shard.disk, path));
  const Uuid id = Uuid::generate(shard.random);
  std::vector<MetadataChange> changes(1);
  changes[0] = {.key = key, .value = id.text()};
  const auto committed = co_await store.commit(std::move(changes));
  if (!committed) {
    co_return unusable(committed.error());
  }
  co_return id;
}

Task<Result<void>> settle_identity(Disk& disk, std::string path, Uuid cluster, NodeId node) {
  const std::string node_text = std::to_string(node.value);
  const auto file = co_await read_file(disk, path);
  if (!file && file.error().code == ErrorCode::kNotFound) {
    const std::string contents =
        fmt::format("version=1\ncluster.id={}\nnode.id={}\n", cluster.text(), node_text);
    co_return co_await replace_file(disk, path, contents);
  }
  MR_CO_TRY(file);
  const auto properties = parse_properties(*file, path);
  MR_CO_TRY(properties);
  for (const auto& property : *properties) {
    if (property.name == "node.id" && property.value != node_text) {
      co_return make_error(ErrorCode::kInvalidSetting,
                           "{} belongs to node {}, not {}; start with --node-id {}", path,
                           property.value, node_text, property.value);
    }
    if (property.name == "cluster.id" && property.value != cluster.text()) {
      co_return make_error(ErrorCode::kCorrupt,
                           "{} names cluster {}, but {} is that of {}; restore the right one", path,
                           property.value, kStoreFile, cluster.text());
    }
  }
  co_return Result<void>{};
}

}  // namespace

Task<Result<DataDirectory>> DataDirectory::claim(ShardContext& shard, std::string path,
                                                 NodeId node) {
  auto lock = co_await lock_directory(shard, path);
  MR_CO_TRY(lock);
  // A killed process may have left a rename here that a power cut could still undo.
  MR_CO_TRY(co_await shard.disk.sync_directory(path));
  const std::string store_path = join_path(path, kStoreFile);
  auto store = co_await FileMetadataStore::open(shard, store_path);
  MR_CO_TRY(store);
  const auto cluster_id = co_await cluster_id_of(shard, path, **store);
  MR_CO_TRY(cluster_id);
  const std::string identity_path = join_path(path, kIdentityFile);
  MR_CO_TRY(co_await settle_identity(shard.disk, identity_path, *cluster_id, node));
  co_return DataDirectory{
      .lock = std::move(*lock), .store = std::move(*store), .cluster_id = *cluster_id};
}

}  // namespace millrace
