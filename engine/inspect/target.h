#pragma once

#include <optional>
#include <string>

#include "core/io/disk.h"

namespace millrace {

/// What a user's path names. Each field narrows the one before it.
struct InspectionTarget {
  static Task<Result<InspectionTarget>> resolve(Disk& disk, std::string path);

  std::string directory;
  std::string folder;  ///< The name of one in `directory`.
  std::optional<Offset> segment;
  std::string loose_file;  ///< Instead of all those: batches that belong to no log.
};

}  // namespace millrace
