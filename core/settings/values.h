#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/settings/table.h"

// From what a user wrote, trimmed, to what `Settings` stores. Errors do not name the setting.

namespace millrace {

/// For any setting but a text. `name` is the one that was used, which may give the unit.
Result<int64_t> parse_scalar_value(const SettingInfo& info, std::string_view name,
                                   std::string_view value);

Result<std::string> parse_text_value(SettingType type, std::string_view value);

}  // namespace millrace
