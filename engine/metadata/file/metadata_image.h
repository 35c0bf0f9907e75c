#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/metadata/metadata_store.h"

namespace millrace {

/// What a metadata file holds: the entries, and enough of their history to tell a copy that is
/// merely behind from one that has gone its own way.
struct MetadataImage {
  /// Consecutive commits by one process.
  struct Run {
    uint64_t stamp = 0;  ///< Random.
    uint64_t last_commit = 0;
  };

  std::vector<Run> history;  ///< Oldest first, and only the latest thousand.
  std::map<std::string, MetadataEntry> entries;

  /// Errors: kCorrupt, and kUnsupported for another release's format.
  static Result<MetadataImage> decode(std::string_view file);
  [[nodiscard]] std::string encode() const;

  /// Counted from 1, so 0 means that there has been none.
  [[nodiscard]] uint64_t last_commit() const {
    return history.empty() ? 0 : history.back().last_commit;
  }

  /// Whether every commit of `other` is known to be one of ours.
  [[nodiscard]] bool includes(const MetadataImage& other) const;

  /// The image that one more commit makes. kConflict if an expectation fails.
  [[nodiscard]] Result<MetadataImage> after(std::vector<MetadataChange> changes,
                                            uint64_t stamp) const;
};

}  // namespace millrace
