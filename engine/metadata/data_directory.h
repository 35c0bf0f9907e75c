#pragma once

#include <memory>
#include <string>

#include "core/base/uuid.h"
#include "core/io/shard_context.h"
#include "engine/metadata/metadata_store.h"

namespace millrace {

/// A data directory that this node alone is using, with the metadata that it holds.
struct DataDirectory {
  /// Makes the directory if need be, locks it, and gives it an identity or checks the one it has.
  static Task<Result<DataDirectory>> claim(ShardContext& shard, std::string path, NodeId node);

  std::unique_ptr<File> lock;
  std::unique_ptr<MetadataStore> store;
  Uuid cluster_id;
};

}  // namespace millrace
