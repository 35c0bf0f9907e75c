#include "engine/metadata/file/file_metadata_store.h"

#include <utility>

#include "core/base/binary.h"
#include "core/io/small_files.h"

namespace millrace {
namespace {

using Entries = std::map<std::string, MetadataEntry>;

// After the magic and the version: a u32 count, then the key, value and i64 version of each entry.
constexpr std::string_view kMetadataMagic = "MRMETA";
constexpr uint16_t kFormatVersion = 1;

std::string encode(const Entries& entries) {
  BinaryWriter writer(kMetadataMagic, kFormatVersion);
  writer.put(static_cast<uint32_t>(entries.size()));
  for (const auto& [key, entry] : entries) {
    writer.put_text(key);
    writer.put_text(entry.value);
    writer.put(entry.version);
  }
  return std::move(writer).finish();
}

Result<Entries> decode(std::string_view file) {
  auto reader = BinaryReader::open(file, kMetadataMagic, kFormatVersion);
  MR_TRY(reader);
  Entries entries;
  for (auto left = reader->get<uint32_t>(); left > 0 && reader->ok(); --left) {
    const std::string key(reader->get_text());
    entries[key] = {key, std::string(reader->get_text()), reader->get<int64_t>()};
  }
  if (!reader->ok() || !reader->at_end()) {
    return make_error(ErrorCode::kCorrupt, "its entries do not match its length");
  }
  return entries;
}

Result<void> apply_change(MetadataChange change, Entries& entries) {
  const auto found = entries.find(change.key);
  const bool exists = found != entries.end();
  const bool as_expected =
      exists ? change.expected_version == found->second.version : !change.expected_version;
  if (!as_expected) {
    return make_error(ErrorCode::kConflict, "{} has changed since it was read", change.key);
  }
  if (change.value) {
    entries[change.key] = {change.key, std::move(*change.value),
                           exists ? found->second.version + 1 : 0};
  } else {
    entries.erase(change.key);
  }
  return {};
}

}  // namespace

FileMetadataStore::FileMetadataStore(ShardContext& shard, std::string path, Entries entries)
    : disk_(shard.disk),
      path_(std::move(path)),
      entries_(std::move(entries)),
      committing_(shard.scheduler, 1) {}

Task<Result<std::unique_ptr<FileMetadataStore>>> FileMetadataStore::open(ShardContext& shard,
                                                                         std::string path) {
  const auto file = co_await read_file(shard.disk, path);
  Result<Entries> entries;
  if (file) {
    // A process that was killed inside commit() may have left a rename that is not durable yet.
    const std::string directory = parent_of(path);
    MR_CO_TRY(co_await shard.disk.sync_directory(directory));
    entries = decode(*file);
  } else if (file.error().code != ErrorCode::kNotFound) {
    co_return file.error();
  }
  if (!entries) {
    const Error& error = entries.error();
    co_return make_error(error.code, "cannot read {}: {}; {}", path, error.message,
                         error.code == ErrorCode::kUnsupported ? "run the release that wrote it"
                                                               : "restore it from a backup");
  }
  co_return std::unique_ptr<FileMetadataStore>(
      new FileMetadataStore(shard, std::move(path), std::move(*entries)));
}

Task<Result<MetadataEntry>> FileMetadataStore::get(std::string key) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) {
    co_return make_error(ErrorCode::kNotFound, "{} has no entry {}", path_, key);
  }
  co_return found->second;
}

Task<Result<std::vector<MetadataEntry>>> FileMetadataStore::list(std::string parent) {
  const std::string prefix = parent + '/';
  std::vector<MetadataEntry> children;
  for (auto entry = entries_.upper_bound(prefix);
       entry != entries_.end() && entry->first.starts_with(prefix); ++entry) {
    if (entry->first.find('/', prefix.size()) == std::string::npos) {
      children.push_back(entry->second);
    }
  }
  co_return children;
}

Task<Result<void>> FileMetadataStore::commit(std::vector<MetadataChange> changes) {
  const auto permit = co_await committing_.acquire();
  if (failure_) {
    co_return *failure_;
  }
  Entries next = entries_;
  for (MetadataChange& change : changes) {
    MR_CO_TRY(apply_change(std::move(change), next));
  }
  std::string file = encode(next);
  if (file.size() > kSmallFileBytesMax) {
    co_return make_error(ErrorCode::kTooLarge, "{} would have {} bytes, and the limit is {}", path_,
                         file.size(), kSmallFileBytesMax);
  }
  const auto written = co_await replace_file(disk_, path_, std::move(file));
  if (written) {
    entries_ = std::move(next);
  } else {
    failure_ = written.error();
  }
  co_return written;
}

}  // namespace millrace
