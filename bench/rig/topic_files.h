#pragma once

#include <string>
#include <vector>

#include "core/base/ids.h"

namespace millrace::bench {

struct PartitionFolder {
  PartitionIndex partition;
  std::string path;
};

/// The folders of a topic's replicas, up to three levels below `directory`.
std::vector<PartitionFolder> folders_of(const std::string& topic, const std::string& directory);

/// Writes out the folder's files, and drops them from the page cache. Yields whether it could.
bool evict(const PartitionFolder& folder);

}  // namespace millrace::bench
