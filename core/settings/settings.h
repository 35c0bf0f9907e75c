#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "core/base/result.h"

namespace millrace {

/// One for each row of the settings table.
enum class Setting {
  kNodeId,
  kLogDirs,
  kListeners,
  kAdvertisedListeners,
  kMetricsListener,
  kShards,
  kCpus,
  kMemory,
  kPollSpinUs,
  kIoMode,
  kJournalBytes,
  kJournalBypassBytes,
  kCheckpointIntervalMs,
  kTailCacheBytes,
  kReadAheadBytes,
  kListenBacklog,
  kRequestMaxBytes,
  kFetchMaxBytes,
  kNumPartitions,
  kDefaultReplicationFactor,
  kAutoCreateTopics,
  kDeleteTopicEnable,
  kMaxPartitions,
  // A topic may override these.
  kDurability,
  kSegmentBytes,
  kSegmentMs,
  kIndexIntervalBytes,
  kMessageMaxBytes,
  kMessageMaxDecompressedBytes,
  kTimestampBeforeMaxMs,
  kTimestampAfterMaxMs,
  kMinInsyncReplicas,
};

/// A topic's own settings, by their topic-level names.
using TopicOverrides = std::map<std::string, std::string>;

/// A checked value for every setting, at first its default.
class Settings {
 public:
  /// kInvalidSetting for an unknown name or a value out of range; nothing changes then.
  Result<void> set(std::string_view name, std::string_view value);

  /// These settings as a topic sees them. kInvalidSetting if an override cannot be honoured.
  [[nodiscard]] Result<Settings> for_topic(const TopicOverrides& overrides) const;

  /// In the unit that the setting's name gives.
  [[nodiscard]] int64_t number(Setting setting) const;
  [[nodiscard]] bool flag(Setting setting) const;
  [[nodiscard]] std::string_view text(Setting setting) const;
};

}  // namespace millrace
