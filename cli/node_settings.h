#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/settings/loader.h"

namespace millrace {

/// From the file of --config, and then each KEY=VALUE.
inline Result<LoadedSettings> read_node_settings(const std::optional<std::string>& config,
                                                 std::span<const std::string> assignments) {
  Result<std::vector<Property>> file = config ? read_properties(*config) : std::vector<Property>{};
  if (!file && file.error().code != ErrorCode::kInvalidSetting) {
    file.error().message += "; give --config a file that this user can read";
  }
  MR_TRY(file);

  const Result<std::vector<Property>> overrides = parse_assignments(assignments);
  MR_TRY(overrides);
  return load_settings(*file, *overrides);
}

}  // namespace millrace
