#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/settings/properties.h"
#include "core/settings/settings.h"

namespace millrace {

struct LoadedSettings {
  Settings settings;
  std::vector<std::string> ignored;  ///< Kafka's settings that have no effect here, in order.
};

/// A node's settings from a file that may have been written for Kafka, and from `overrides`, which
/// win. Listeners for Kafka's controller are dropped.
///
/// kInvalidSetting for a bad value, a name that Kafka does not know either, or a setting that
/// would be dangerous to ignore.
Result<LoadedSettings> load_settings(std::span<const Property> file,
                                     std::span<const Property> overrides);

}  // namespace millrace
