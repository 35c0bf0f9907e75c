#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/settings/settings.h"

namespace millrace {

enum class SettingType {
  // Numbers.
  kInteger,
  kSize,
  kMilliseconds,
  kMicroseconds,
  // One of two words.
  kFlag,
  kChoice,
  // Texts.
  kDirectory,
  kListener,
  kAdvertisedListener,
  kAddress,
  kCpuList,
};

/// The one definition of a setting.
struct SettingInfo {
  Setting setting;
  std::string_view name;
  std::string_view topic_name;  ///< Empty unless a topic may override it.
  std::string_view alias;       ///< Another name, which loses if a file has both.
  int64_t alias_scale = 1;      ///< How many of the setting's units make one of the alias's.
  SettingType type;
  std::string_view default_value;
  int64_t min = 0;
  int64_t max = INT32_MAX;
  std::array<std::string_view, 2> choices{"false", "true"};
  std::string_view text;

  [[nodiscard]] constexpr bool is_number() const { return type < SettingType::kFlag; }
  [[nodiscard]] constexpr bool is_text() const { return type > SettingType::kChoice; }

  /// The values that it takes, in words: "1 KiB to 1 GiB".
  [[nodiscard]] std::string range_text() const;
};

/// In the order of `Setting`.
std::span<const SettingInfo> settings_table();

inline const SettingInfo& setting_info(Setting setting) {
  return settings_table()[static_cast<size_t>(setting)];
}

/// By name or alias; null if there is none.
const SettingInfo* find_setting(std::string_view name);
const SettingInfo* find_topic_setting(std::string_view topic_name);

}  // namespace millrace
