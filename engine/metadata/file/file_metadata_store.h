#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/io/shard_context.h"
#include "core/runtime/semaphore.h"
#include "engine/metadata/file/metadata_image.h"

namespace millrace {

/// One of the store's files, as a start finds it.
struct MetadataCopy {
  /// A missing file is a copy without commits. Errors: kCorrupt, kUnsupported (another release's
  /// format), and the disk's.
  static Task<Result<MetadataCopy>> read(Disk& disk, std::string path);

  std::string path;
  MetadataImage image;
};

/// The store of a node that stands alone: a file of up to kSmallFileBytesMax, which every commit
/// replaces, with a copy on each drive. Readers see a commit only once it is durable in every copy
/// that is still in use and has room. A copy whose write fails is not used again.
class FileMetadataStore final : public MetadataStore {
 public:
  /// Starts from the newest of `copies`, and writes to none of them until use(). kConflict if
  /// another one has commits that the newest lacks.
  static Result<std::unique_ptr<FileMetadataStore>> open(ShardContext& shard,
                                                         std::span<const MetadataCopy> copies);

  /// Brings the copy up to date if there is room, and has commits keep it so. Its directory must
  /// exist.
  Task<Result<void>> use(const MetadataCopy& copy);

  /// Stops writing to a copy, unless it is the last.
  void abandon(const std::string& path);

  [[nodiscard]] bool is_new() const { return image_.last_commit() == 0; }

  Task<Result<MetadataEntry>> get(std::string key) override;
  Task<Result<std::vector<MetadataEntry>>> list(std::string parent) override;

  /// Expectations are checked against the state that the changes before them have left.
  /// kTooLarge, with no change made, if the file would pass its limit. kNoSpace, likewise, if no
  /// copy has room. Once a copy has failed and no other has taken that commit, every commit fails,
  /// since the file may hold either state.
  Task<Result<void>> commit(std::vector<MetadataChange> changes) override;

  /// Called when a copy has failed, also if it was the last.
  std::function<void(const std::string& path, const Error& cause)> on_copy_lost;

 private:
  FileMetadataStore(ShardContext& shard, MetadataImage image);

  Task<Result<void>> replace_copies(const std::string& file);

  Disk& disk_;
  uint64_t stamp_;
  MetadataImage image_;
  std::vector<std::string> paths_;  ///< Of the copies in use.
  Semaphore committing_;
  std::optional<Error> failure_;
};

}  // namespace millrace
