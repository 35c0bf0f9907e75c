#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/io/shard_context.h"
#include "core/runtime/semaphore.h"
#include "engine/metadata/metadata_store.h"

namespace millrace {

/// The store of a node that stands alone: one file, which every commit replaces, of up to
/// kSmallFileBytesMax. Readers see a commit only once it is durable. After a failed write, every
/// later commit fails too, since the file may hold either state.
class FileMetadataStore final : public MetadataStore {
 public:
  /// A missing file is an empty store, and the first commit makes it; its directory must exist by
  /// then. Errors: kCorrupt, kUnsupported (another release's format), and the disk's.
  static Task<Result<std::unique_ptr<FileMetadataStore>>> open(ShardContext& shard,
                                                               std::string path);

  Task<Result<MetadataEntry>> get(std::string key) override;
  Task<Result<std::vector<MetadataEntry>>> list(std::string parent) override;

  /// Expectations are checked against the state that the changes before them have left.
  /// kTooLarge, with no change made, if the file would pass its limit.
  Task<Result<void>> commit(std::vector<MetadataChange> changes) override;

 private:
  using Entries = std::map<std::string, MetadataEntry>;

  FileMetadataStore(ShardContext& shard, std::string path, Entries entries);

  Disk& disk_;
  std::string path_;
  Entries entries_;
  Semaphore committing_;
  std::optional<Error> failure_;
};

}  // namespace millrace
