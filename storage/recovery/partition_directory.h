#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/ids.h"
#include "core/base/uuid.h"
#include "core/io/disk.h"

// A partition's directory, laid out as Kafka's: "<topic>-<partition>", holding the segments and a
// "partition.metadata" that names the topic's id.

namespace millrace {

std::string partition_name(std::string_view topic, PartitionIndex partition);
std::string partition_path(std::string_view root, std::string_view topic, PartitionIndex partition);

constexpr std::string_view kIdFile = "partition.metadata";
std::string id_file_text(Uuid topic);

/// Whether a directory of this name would belong to some partition.
bool is_partition_name(std::string_view name);

struct PartitionContents {
  std::optional<Uuid> topic;          ///< None if "partition.metadata" is missing or unreadable.
  std::vector<Offset> segments;       ///< In order.
  std::set<std::string> other_files;  ///< Their paths.
};

/// A missing directory has no contents.
Task<Result<PartitionContents>> survey_partition(Disk& disk, std::string path);

/// Makes the directory with its id and an empty first segment, or finishes an earlier attempt.
/// A segment never exists without the id. The caller syncs the parent.
Task<Result<void>> create_partition(Disk& disk, std::string path, Uuid topic);

/// Renames the directory to a name that Kafka also leaves alone, and yields that.
Task<Result<std::string>> set_partition_aside(Disk& disk, std::string path, Uuid unique);

}  // namespace millrace
