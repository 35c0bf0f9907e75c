#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/settings/properties.h"

namespace millrace {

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
  for (const std::string& assignment : assignments) {
    Result<Property> property = parse_assignment(assignment);
    if (!property) {
      return make_error(ErrorCode::kInvalidArgument, "-X: {}", property.error().message);
    }
    properties.push_back(std::move(*property));
  }
  return properties;
}

}  // namespace millrace
