#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/settings/properties.h"

namespace millrace {

/// The KEY=VALUE arguments of `flag`. Fails with kInvalidArgument.
inline Result<std::vector<Property>> assignments_of(std::string_view flag,
                                                    std::span<const std::string> arguments) {
  Result<std::vector<Property>> properties = parse_assignments(arguments);
  if (!properties) {
    return make_error(ErrorCode::kInvalidArgument, "{}: {}", flag, properties.error().message);
  }
  return properties;
}

/// Those in the files of -F, and then those of -X. Fails with kInvalidArgument.
inline Result<std::vector<Property>> read_client_properties(
    std::span<const std::string> files, std::span<const std::string> assignments) {
  std::vector<Property> properties;
  for (const std::string& path : files) {
    const auto found = read_properties(path);
    if (!found) {
      return make_error(ErrorCode::kInvalidArgument, "-F: {}", found.error().message);
    }
    properties.insert(properties.end(), found->begin(), found->end());
  }
  const auto given = assignments_of("-X", assignments);
  MR_TRY(given);
  properties.insert(properties.end(), given->begin(), given->end());
  return properties;
}

}  // namespace millrace
