#pragma once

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
  kRate,  ///< Bytes a second: a size, or a Java double. INT64_MAX stands for all above it.
  kMilliseconds,
  kMicroseconds,
  // A fraction from 0 to 1.
  kRatio,
  // One of a few words.
  kFlag,
  kChoice,
  kCleanupPolicy,
  // Texts.
  kDirectories,
  kListeners,
  kAdvertisedListeners,
  kProtocolMap,
  kAddressCounts,
  kPath,
  kStoreType,
  kTlsVersions,
  kMechanisms,
  kPrincipals,
  kAddress,
  kCpuList,
  kEnsemble,
  kIpv4,
  kInterfaces,
  kArguments,
  kLabel,
  // Texts that are never shown.
  kSecret,
  kPassword,
  kCredentials,
  kJaas,
};

constexpr size_t kLogDirsMax = 32;
constexpr size_t kLabelBytesMax = 255;
constexpr size_t kArgumentsBytesMax = 30'000;
constexpr size_t kSecretBytesMin = 16;

/// A cleanup policy's place among its choices is a set of these.
constexpr int64_t kPolicyDeletes = 1;
constexpr int64_t kPolicyCompacts = 2;

inline constexpr std::string_view kFlagChoices[] = {"false", "true"};

struct SettingAlias {
  std::string_view name;
  int64_t scale = 1;  ///< How many of the setting's units make one of the alias's.
};

/// The one definition of a setting.
struct SettingInfo {
  Setting setting;
  std::string_view name;
  std::string_view topic_name;            ///< Empty unless a topic may override it.
  std::span<const SettingAlias> aliases;  ///< In one file, each loses to the names before it.
  SettingType type;
  std::string_view default_value;
  int64_t min = 0;
  int64_t max = INT32_MAX;
  std::span<const std::string_view> choices = kFlagChoices;
  std::string_view text;

  [[nodiscard]] constexpr bool is_number() const { return type < SettingType::kRatio; }
  [[nodiscard]] constexpr bool is_text() const { return type > SettingType::kCleanupPolicy; }
  [[nodiscard]] constexpr bool is_secret() const { return type >= SettingType::kSecret; }

  /// Whether a listener may have a value of its own.
  [[nodiscard]] constexpr bool is_for_listeners() const {
    return name.starts_with("ssl.") || name.starts_with("sasl.");
  }

  /// 1 for the first alias, 2 for the second, and 0 for any other name.
  [[nodiscard]] size_t rank_of(std::string_view spelling) const;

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

/// Whether the value that goes with this name, which may be a listener's, must never be shown.
bool is_secret_setting(std::string_view name);

}  // namespace millrace
