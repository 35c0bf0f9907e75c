#pragma once

#include <string>

#include "bench/tune/tuner.h"

// A tuning, in words and as settings files. It must have a run.

namespace millrace::bench {

/// What was sought, and whether it was found.
std::vector<std::string> verdict_of(const Tuning& tuning);

/// Why a knob has its value.
std::string reason_for(const Tuning& tuning, size_t knob);

/// Such as "812 (700 to 940)".
std::string prediction_text(const Tuning& tuning, const Sample& sample, Quantity quantity);

/// All that were searched, and the user's own, by the names that a node knows.
SettingMap broker_settings_of(const Tuning& tuning);

/// For a producer of Kafka's Java client, or of librdkafka.
SettingMap client_settings_of(const Tuning& tuning);

/// A .properties file with the verdict and the predicted figures as its comment.
std::string properties_text(const Tuning& tuning, const SettingMap& settings);

}  // namespace millrace::bench
