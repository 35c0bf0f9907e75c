#pragma once

#include <string>
#include <vector>

#include "storage/segment/forward_reader.h"

namespace millrace {

/// Bytes that a start would copy into a segment, from a journal or a ".redo" file.
struct Patch {
  uint64_t position = 0;
  std::string bytes;

  [[nodiscard]] uint64_t end() const { return position + bytes.size(); }
};

/// A segment as it will be once it has its patches. The file is only read.
struct PatchedSegment {
  /// A missing file counts as empty. `patches` must outlive the result.
  static Task<Result<PatchedSegment>> open(ShardContext& shard, std::string path,
                                           const std::vector<Patch>& patches);

  ForwardReader reader;
  bool missing = false;
  uint64_t bytes_lacking = 0;  ///< Of the patches, in the file.
};

}  // namespace millrace
