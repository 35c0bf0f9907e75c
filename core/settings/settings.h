#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/base/time.h"

namespace millrace {

/// One for each row of the settings table.
enum class Setting {
  kNodeId,
  kLogDirs,
  kListeners,
  kAdvertisedListeners,
  kListenerProtocolMap,
  kMetricsListener,
  kLoggingLevel,
  kLoggingFormat,
  kStallWarningMs,
  kShards,
  kCpus,
  kMemory,
  kPollSpinUs,
  kIoMode,
  kIoDepth,
  kIoPoll,
  kJournalBytes,
  kJournalBypassBytes,
  kCheckpointIntervalMs,
  kTailCacheBytes,
  kReadAheadBytes,
  kReadPath,
  kSegmentDescriptorsMax,
  kListenBacklog,
  kMaxConnections,
  kMaxConnectionsPerIp,
  kMaxConnectionsPerIpOverrides,
  kConnectionsMaxIdleMs,
  kConnectionsMaxInFlight,
  kHandshakeTimeoutMs,
  kRequestMaxBytes,
  kFetchMaxBytes,
  kNumPartitions,
  kDefaultReplicationFactor,
  kAutoCreateTopics,
  kDeleteTopicEnable,
  kMaxPartitions,
  kMaxGroups,
  kMaxProducers,
  kRetentionCheckIntervalMs,
  kCleanerEnable,
  kCleanerBackoffMs,
  kCleanerIoMaxBytesPerSecond,
  kCleanerDedupeBufferSize,
  kProducerIdExpirationMs,
  kGroupInitialRebalanceDelayMs,
  kGroupMinSessionTimeoutMs,
  kGroupMaxSessionTimeoutMs,
  kGroupMaxSize,
  kOffsetMetadataMaxBytes,
  kOffsetsRetentionMinutes,
  kOffsetsRetentionCheckIntervalMs,
  kOffsetsTopicNumPartitions,
  kOffsetsTopicSegmentBytes,
  kScrubBytesPerSecond,
  kScrubIntervalMs,
  kSslKeystoreLocation,
  kSslKeystoreType,
  kSslKeyLocation,
  kSslKeyPassword,
  kSslTruststoreLocation,
  kSslTruststoreType,
  kSslClientAuth,
  kSslEnabledProtocols,
  kSslCipherSuites,
  kSslEndpointIdentification,
  kSaslEnabledMechanisms,
  kSaslJaasConfig,
  kSaslMaxReceiveSize,
  kFailedAuthenticationDelayMs,
  kSuperUsers,
  kZookeeperConnect,
  kZookeeperCredentials,
  kZookeeperSetAcl,
  kZookeeperSessionTimeoutMs,
  kZookeeperConnectionTimeoutMs,
  kPeerListener,
  kPeerAdvertised,
  kClusterSecret,
  kPeerAllowUnauthenticated,
  kInterBrokerProtocol,
  kInterBrokerListenerName,
  kRack,
  kReplicationTransport,
  kDpdkEalArgs,
  kDpdkAddresses,
  kDpdkGateway,
  kDpdkMtu,
  kDpdkUdpPort,
  kReplicaFetchMinBytes,
  kReplicaFetchMaxBytes,
  kReplicaFetchResponseMaxBytes,
  kReplicaFetchWaitMaxMs,
  kReplicaLagTimeMaxMs,
  kReplicaSocketTimeoutMs,
  kControlledShutdown,
  kAutoLeaderRebalance,
  kLeaderRebalanceIntervalSeconds,
  kOffsetsTopicReplicationFactor,
  // A topic may override these.
  kDurability,
  kSegmentBytes,
  kSegmentMs,
  kIndexIntervalBytes,
  kMessageMaxBytes,
  kMessageMaxDecompressedBytes,
  kTimestampBeforeMaxMs,
  kTimestampAfterMaxMs,
  kTimestampType,
  kCompressionType,
  kCleanupPolicy,
  kRetentionMs,
  kRetentionBytes,
  kMinCleanableDirtyRatio,
  kMinCompactionLagMs,
  kMaxCompactionLagMs,
  kDeleteRetentionMs,
  kUncleanLeaderElection,
  kMinInsyncReplicas,
};

constexpr size_t kSettingCount = static_cast<size_t>(Setting::kMinInsyncReplicas) + 1;

/// A topic's own settings, by their topic-level names.
using TopicOverrides = std::map<std::string, std::string>;

struct SettingValue {
  std::string name;
  std::string value;
  friend bool operator==(const SettingValue&, const SettingValue&) = default;
};

struct SettingInfo;

/// A checked value for every setting, at first its default. A copy allocates nothing.
class Settings {
 public:
  Settings();

  /// kInvalidSetting for an unknown name or a value out of range; nothing changes then.
  Result<void> set(std::string_view name, std::string_view value);

  /// kInvalidSetting if two values contradict each other, which set() cannot know.
  [[nodiscard]] Result<void> check() const;

  /// These settings as a topic sees them. kInvalidSetting if an override cannot be honoured.
  [[nodiscard]] Result<Settings> for_topic(const TopicOverrides& overrides) const;

  /// The same, without check().
  [[nodiscard]] Result<Settings> overridden_by(const TopicOverrides& overrides) const;

  /// These settings with those of `listener.name.<listener>.` in place of the node's.
  [[nodiscard]] Settings for_listener(std::string_view listener) const;
  /// The listeners that have such settings, in lower case.
  [[nodiscard]] std::vector<std::string> configured_listeners() const;

  /// In the unit that the setting's name gives.
  [[nodiscard]] int64_t number(Setting setting) const {
    return numbers_[static_cast<size_t>(setting)];
  }
  [[nodiscard]] bool flag(Setting setting) const { return number(setting) != 0; }
  [[nodiscard]] double ratio(Setting setting) const;

  [[nodiscard]] Duration milliseconds(Setting setting) const {
    return std::chrono::milliseconds(number(setting));
  }
  [[nodiscard]] bool clustered() const { return !text(Setting::kZookeeperConnect).empty(); }
  /// What the cleanup policy asks for: either, both or neither.
  [[nodiscard]] bool deletes() const;
  [[nodiscard]] bool compacts() const;

  /// Those of `log.dirs`, as they were written and in their order.
  [[nodiscard]] std::vector<std::string> directories() const;

  /// Of a setting that is neither a number nor a ratio. Good until the next set().
  [[nodiscard]] std::string_view text(Setting setting) const;

  /// Any setting's value, as clients are told it.
  [[nodiscard]] std::string shown(Setting setting) const;

  /// Every topic setting that for_topic() accepts, by its topic-level name.
  [[nodiscard]] std::vector<SettingValue> topic_values() const;

 private:
  struct ListenerValue {
    std::string listener;  ///< In lower case.
    Setting setting;
    std::string value;
  };

  struct Texts {
    std::array<std::string, kSettingCount> of_node;
    std::vector<ListenerValue> of_listeners;
  };

  Result<void> set_for_listener(std::string_view name, std::string_view value);
  Result<void> assign(const SettingInfo& info, std::string_view name, std::string_view value);

  std::array<int64_t, kSettingCount> numbers_{};  ///< A choice's place, or a ratio's bits.
  std::shared_ptr<const Texts> texts_;            ///< Shared by copies, so never changed in place.
};

}  // namespace millrace
