#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "storage/log/recovery_point.h"
#include "storage/recovery/partition_directory.h"
#include "storage/segment/forward_reader.h"

// Bytes that have no place in a segment for now are kept in files beside it, as they are.

namespace millrace {

/// Whether [from, to) is unused space, and so not worth keeping.
Task<Result<bool>> is_all_zeros(ForwardReader& reader, uint64_t from, uint64_t to);

/// Durably copies [from, to) of the segment `base`, which `reader` reads, to a new
/// "<base>.<from>.<time>.cut" in `directory`, and yields its path. Nothing ever removes it.
Task<Result<std::string>> keep_cut_bytes(ShardContext& shard, ForwardReader& reader,
                                         std::string directory, Offset base, uint64_t from,
                                         uint64_t to);

/// Ends the name of a file with journalled bytes whose segment was missing or damaged. The name is
/// a PairedName of the segment and the position.
constexpr std::string_view kRedoSuffix = ".redo";

/// Durably keeps bytes that belong at `place`. Makes the directory if that is missing too.
Task<Result<void>> keep_redo_bytes(Disk& disk, std::string directory, FilePlace place,
                                   std::string bytes);

/// Moves kept bytes into each segment that has been restored far enough to take them.
Task<Result<void>> apply_redo_files(Disk& disk, std::string directory,
                                    const PartitionContents& found);

}  // namespace millrace
