#include "engine/metadata/file/file_metadata_store.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/io/small_files.h"
#include "engine/some_of.h"

namespace millrace {
namespace {

std::vector<std::string> keys_that_differ(const MetadataImage& one, const MetadataImage& other) {
  std::set<std::string> keys;
  for (const auto& [here, there] : {std::pair(&one, &other), std::pair(&other, &one)}) {
    for (const auto& [key, entry] : here->entries) {
      const auto found = there->entries.find(key);
      if (found == there->entries.end() || found->second.value != entry.value) {
        keys.insert(key);
      }
    }
  }
  return {keys.begin(), keys.end()};
}

}  // namespace

Task<Result<MetadataCopy>> MetadataCopy::read(Disk& disk, std::string path) {
  const auto file = co_await read_file(disk, path);
  if (file.failed_with(ErrorCode::kNotFound)) {
    co_return MetadataCopy{.path = std::move(path)};
  }
  MR_CO_TRY(file);
  // A process that was killed inside commit() may have left a rename that is not durable yet.
  const std::string directory = parent_of(path);
  MR_CO_TRY(co_await disk.sync_directory(directory));
  auto image = MetadataImage::decode(*file);
  if (!image) {
    co_return make_error(image.error().code, "cannot read {}: {}", path, image.error().message);
  }
  co_return MetadataCopy{.path = std::move(path), .image = std::move(*image)};
}

FileMetadataStore::FileMetadataStore(ShardContext& shard, MetadataImage image)
    : disk_(shard.disk),
      stamp_(shard.random.next()),
      image_(std::move(image)),
      committing_(shard.scheduler, 1) {}

Result<std::unique_ptr<FileMetadataStore>> FileMetadataStore::open(
    ShardContext& shard, std::span<const MetadataCopy> copies) {
  MR_ASSERT(!copies.empty());
  const MetadataCopy& newest = *std::ranges::max_element(
      copies, {}, [](const MetadataCopy& copy) { return copy.image.last_commit(); });
  for (const MetadataCopy& copy : copies) {
    if (!newest.image.includes(copy.image)) {
      return make_error(ErrorCode::kConflict,
                        "{} and {} have each been changed while the other was away, and differ in "
                        "{}; remove the one whose changes you can do without, which leaves the "
                        "folders of its topics where they are",
                        newest.path, copy.path,
                        some_of(keys_that_differ(newest.image, copy.image)));
    }
  }
  return std::unique_ptr<FileMetadataStore>(new FileMetadataStore(shard, newest.image));
}

Task<Result<void>> FileMetadataStore::use(const MetadataCopy& copy) {
  const auto permit = co_await committing_.acquire();
  if (copy.image.last_commit() != image_.last_commit()) {
    std::string file = image_.encode();
    const auto replaced = co_await replace_file(disk_, copy.path, std::move(file));
    if (!replaced && replaced.error().code != ErrorCode::kNoSpace) {
      co_return replaced;
    }
  }
  paths_.push_back(copy.path);
  co_return Result<void>{};
}

void FileMetadataStore::abandon(const std::string& path) {
  if (paths_.size() > 1) {
    std::erase(paths_, path);
  }
}

Task<Result<MetadataEntry>> FileMetadataStore::get(std::string key) {
  const auto found = image_.entries.find(key);
  if (found == image_.entries.end()) {
    co_return make_error(ErrorCode::kNotFound, "the metadata has no entry {}", key);
  }
  co_return found->second;
}

Task<Result<std::vector<MetadataEntry>>> FileMetadataStore::list(std::string parent) {
  const std::string prefix = parent + '/';
  std::vector<MetadataEntry> children;
  for (auto entry = image_.entries.upper_bound(prefix);
       entry != image_.entries.end() && entry->first.starts_with(prefix); ++entry) {
    if (entry->first.find('/', prefix.size()) == std::string::npos) {
      children.push_back(entry->second);
    }
  }
  co_return children;
}

Task<Result<void>> FileMetadataStore::commit(std::vector<MetadataChange> changes) {
  const auto permit = co_await committing_.acquire();
  MR_ASSERT(!paths_.empty());
  if (failure_) {
    co_return *failure_;
  }
  auto next = image_.after(std::move(changes), stamp_);
  MR_CO_TRY(next);
  const std::string file = next->encode();
  if (file.size() > kSmallFileBytesMax) {
    co_return make_error(ErrorCode::kTooLarge, "{} would have {} bytes, and the limit is {}",
                         paths_.front(), file.size(), kSmallFileBytesMax);
  }
  MR_CO_TRY(co_await replace_copies(file));
  image_ = std::move(*next);
  co_return Result<void>{};
}

// A copy without room is left as it is, and the next commit that finds room brings it up to date.
// The loop goes over a snapshot, since copies are lost and abandoned meanwhile.
Task<Result<void>> FileMetadataStore::replace_copies(const std::string& file) {
  bool any_replaced = false;
  std::optional<Error> no_room;
  std::optional<Error> broken;
  const std::vector<std::string> paths = paths_;
  for (const std::string& path : paths) {
    if (std::ranges::find(paths_, path) == paths_.end()) {
      continue;
    }
    const auto replaced = co_await replace_file(disk_, path, file);
    if (replaced) {
      any_replaced = true;
    } else if (replaced.error().code == ErrorCode::kNoSpace) {
      no_room = replaced.error();
    } else {
      broken = Error{ErrorCode::kIo, replaced.error().message};
      abandon(path);
      if (on_copy_lost) {
        on_copy_lost(path, replaced.error());
      }
    }
  }
  if (any_replaced) {
    co_return Result<void>{};
  }
  failure_ = broken;
  co_return broken ? *broken : *no_room;
}

}  // namespace millrace
