#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/runtime/task.h"

namespace millrace {

struct MetadataEntry {
  std::string key;
  std::string value;
  int64_t version = 0;  ///< 0 when created, and one more with every change.
  bool ours = false;    ///< It is ephemeral, and this session made it.
};

struct MetadataChange {
  enum class Kind {
    kWrite,
    kCheck,      ///< Changes nothing. The key must exist, at the expected version.
    kEphemeral,  ///< Makes a key that ends with the session. Only for a ClusterSession.
  };

  static MetadataChange check(std::string key, int64_t version) {
    return {.key = std::move(key), .expected_version = version, .kind = Kind::kCheck};
  }

  std::string key;
  std::optional<std::string> value;         ///< None removes the key.
  std::optional<int64_t> expected_version;  ///< None requires that the key does not exist.
  Kind kind = Kind::kWrite;
};

/// Empty unless the key is under `parent`.
inline std::string_view name_under(std::string_view parent, std::string_view key) {
  return key.starts_with(parent) && key.substr(parent.size()).starts_with('/')
             ? key.substr(parent.size() + 1)
             : std::string_view();
}

/// Small, durable, versioned values under path-like keys. One shard uses it.
class MetadataStore {
 public:
  virtual ~MetadataStore() = default;

  /// kNotFound if there is no such key.
  virtual Task<Result<MetadataEntry>> get(std::string key) = 0;

  /// The entries whose key is `parent`, a slash and one more name, sorted by key.
  virtual Task<Result<std::vector<MetadataEntry>>> list(std::string parent) = 0;

  /// Durably makes all of the changes or none. None is made after kConflict, for an expectation
  /// that fails, or after kNoSpace. After any other error the outcome is unknown.
  virtual Task<Result<void>> commit(std::vector<MetadataChange> changes) = 0;
};

}  // namespace millrace
