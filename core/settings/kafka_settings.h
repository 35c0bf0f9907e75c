#pragma once

#include <span>
#include <string_view>

// The settings that Kafka has and the table lacks.

namespace millrace {

/// A broker setting that is safe to ignore.
bool is_idle_kafka_setting(std::string_view name);

/// The common ones, to suggest in place of a misspelt name.
std::span<const std::string_view> idle_kafka_names();

/// A broker setting that would leave data less protected than its user thinks, if it were ignored.
bool is_security_setting(std::string_view name);

struct FixedSetting {
  std::string_view name;
  std::string_view value;
};

/// Topic settings with the one value that says what happens anyway.
std::span<const FixedSetting> fixed_topic_settings();

/// A topic setting that no value of can be honoured.
bool is_unsupported_topic_setting(std::string_view name);

}  // namespace millrace
