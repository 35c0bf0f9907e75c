#include "core/settings/table.h"

#include <algorithm>

#include "core/base/bytes.h"
#include "core/settings/units.h"

namespace millrace {
namespace {

using enum SettingType;

constexpr int64_t kTiB = 1024 * kGiB;

constexpr std::array<SettingInfo, kSettingCount> kTable{{
    {.setting = Setting::kNodeId,
     .name = "node.id",
     .alias = "broker.id",
     .type = kInteger,
     .default_value = "1",
     .text = "This node's id, as clients see it."},
    {.setting = Setting::kLogDirs,
     .name = "log.dirs",
     .alias = "log.dir",
     .type = kDirectory,
     .default_value = "./millrace-data",
     .text = "Where the data lives. It is made if it is missing."},
    {.setting = Setting::kListeners,
     .name = "listeners",
     .type = kListener,
     .default_value = "PLAINTEXT://127.0.0.1:9092",
     .text =
         "Where clients connect. An empty host means every interface, and port 0 any free port."},
    {.setting = Setting::kAdvertisedListeners,
     .name = "advertised.listeners",
     .type = kAdvertisedListener,
     .text = "The address that clients are told to use, if it is not the one that they reached."},
    {.setting = Setting::kMetricsListener,
     .name = "metrics.listener",
     .type = kAddress,
     .text = "Where to serve /metrics for Prometheus. Empty means nowhere."},
    {.setting = Setting::kShards,
     .name = "shards",
     .type = kInteger,
     .default_value = "0",
     .max = 256,
     .text = "How many pinned threads share the partitions. 0 means one for each CPU."},
    {.setting = Setting::kCpus,
     .name = "cpus",
     .type = kCpuList,
     .text = "The CPUs to pin shards to. Empty means all that the process may use."},
    {.setting = Setting::kMemory,
     .name = "memory",
     .type = kSize,
     .default_value = "0",
     .max = 64 * kTiB,
     .text =
         "The budget for buffers and caches, split among the shards. 0 means 512 MiB for each."},
    {.setting = Setting::kPollSpinUs,
     .name = "poll.spin.us",
     .type = kMicroseconds,
     .default_value = "0",
     .max = 1'000'000,
     .text = "How long a shard with nothing to do polls before it sleeps."},
    {.setting = Setting::kIoMode,
     .name = "io.mode",
     .type = kChoice,
     .default_value = "direct",
     .choices = {"direct", "buffered"},
     .text =
         "Whether writes bypass the page cache. Use buffered on a filesystem without O_DIRECT."},
    {.setting = Setting::kJournalBytes,
     .name = "journal.bytes",
     .type = kSize,
     .default_value = "256 MiB",
     .min = kMiB,
     .max = 64 * kGiB,
     .text = "The size of each shard's journal."},
    {.setting = Setting::kJournalBypassBytes,
     .name = "journal.bypass.bytes",
     .type = kSize,
     .default_value = "256 KiB",
     .max = kMiB,
     .text = "A partition with this much to commit writes straight to its segment, not to the "
             "journal. 0 means always."},
    {.setting = Setting::kCheckpointIntervalMs,
     .name = "checkpoint.interval.ms",
     .type = kMilliseconds,
     .default_value = "30000",
     .min = 1,
     .text = "The longest time between checkpoints, which free the journal and shorten recovery."},
    {.setting = Setting::kTailCacheBytes,
     .name = "tail.cache.bytes",
     .type = kSize,
     .default_value = "32 MiB",
     .max = kTiB,
     .text = "How much written data each shard keeps in memory for readers of the tail."},
    {.setting = Setting::kReadAheadBytes,
     .name = "read.ahead.bytes",
     .type = kSize,
     .default_value = "4 MiB",
     .max = 64 * kMiB,
     .text = "How far to read ahead of a consumer of older data."},
    {.setting = Setting::kListenBacklog,
     .name = "socket.listen.backlog.size",
     .type = kInteger,
     .default_value = "4096",
     .min = 1,
     .text =
         "How many connections may wait to be accepted. The kernel caps it at net.core.somaxconn."},
    {.setting = Setting::kRequestMaxBytes,
     .name = "socket.request.max.bytes",
     .type = kSize,
     .default_value = "100 MiB",
     .min = 1,
     .text = "The largest request. A larger one closes its connection."},
    {.setting = Setting::kFetchMaxBytes,
     .name = "fetch.max.bytes",
     .type = kSize,
     .default_value = "55 MiB",
     .min = kKiB,
     .max = kGiB,  // With all else in a reply, it must fit a frame's 31-bit length.
     .text =
         "The most data in one fetch reply. The first batch is sent whole even if it is larger."},
    {.setting = Setting::kNumPartitions,
     .name = "num.partitions",
     .type = kInteger,
     .default_value = "1",
     .min = 1,
     .text = "The partitions of a topic that is made without a count."},
    {.setting = Setting::kDefaultReplicationFactor,
     .name = "default.replication.factor",
     .type = kInteger,
     .default_value = "1",
     .min = 1,
     .max = 1,
     .text = "The replicas of a topic that is made without a count. One node holds one."},
    {.setting = Setting::kAutoCreateTopics,
     .name = "auto.create.topics.enable",
     .type = kFlag,
     .default_value = "true",
     .text = "Whether a client that asks about a missing topic may make it."},
    {.setting = Setting::kDeleteTopicEnable,
     .name = "delete.topic.enable",
     .type = kFlag,
     .default_value = "true",
     .text = "Whether topics may be deleted."},
    {.setting = Setting::kMaxPartitions,
     .name = "max.partitions",
     .type = kInteger,
     .default_value = "100000",
     .min = 1,
     .max = 10'000'000,
     .text = "The most partitions on this node, over all topics."},
    {.setting = Setting::kDurability,
     .name = "durability",
     .topic_name = "durability",
     .type = kChoice,
     .default_value = "fsync",
     .choices = {"fsync", "write"},
     .text = "When a write is acknowledged: once it would survive a power cut (fsync), or the "
             "death of the process (write)."},
    {.setting = Setting::kSegmentBytes,
     .name = "log.segment.bytes",
     .topic_name = "segment.bytes",
     .type = kSize,
     .default_value = "1 GiB",
     .min = kKiB,
     .text = "The size at which a partition starts a new segment file."},
    {.setting = Setting::kSegmentMs,
     .name = "log.roll.ms",
     .topic_name = "segment.ms",
     .alias = "log.roll.hours",
     .alias_scale = 3'600'000,
     .type = kMilliseconds,
     .default_value = "7d",
     .min = 1,
     .max = INT64_MAX,
     .text = "The age at which a partition starts a new segment file."},
    {.setting = Setting::kIndexIntervalBytes,
     .name = "log.index.interval.bytes",
     .topic_name = "index.interval.bytes",
     .type = kSize,
     .default_value = "4 KiB",
     .text = "How much data lies between two entries of a segment's index."},
    {.setting = Setting::kMessageMaxBytes,
     .name = "message.max.bytes",
     .topic_name = "max.message.bytes",
     .type = kSize,
     .default_value = "1048588",
     .text = "The largest batch, as it is sent."},
    {.setting = Setting::kMessageMaxDecompressedBytes,
     .name = "message.max.decompressed.bytes",
     .topic_name = "max.decompressed.bytes",
     .type = kSize,
     .default_value = "256 MiB",
     .min = 1,
     .text = "The most that a compressed batch may inflate to."},
    {.setting = Setting::kTimestampBeforeMaxMs,
     .name = "log.message.timestamp.before.max.ms",
     .topic_name = "message.timestamp.before.max.ms",
     .type = kMilliseconds,
     .default_value = "9223372036854775807",
     .max = INT64_MAX,
     .text = "How far a record's time may lag the broker's clock. The default sets no limit."},
    {.setting = Setting::kTimestampAfterMaxMs,
     .name = "log.message.timestamp.after.max.ms",
     .topic_name = "message.timestamp.after.max.ms",
     .type = kMilliseconds,
     .default_value = "1h",
     .max = INT64_MAX,
     .text = "How far a record's time may run ahead of the broker's clock."},
    {.setting = Setting::kMinInsyncReplicas,
     .name = "min.insync.replicas",
     .topic_name = "min.insync.replicas",
     .type = kInteger,
     .default_value = "1",
     .min = 1,
     .text = "How many replicas must hold a write with acks=all. It is capped at the topic's "
             "replicas, which is 1 on one node."},
}};

static_assert(std::ranges::all_of(kTable, [](const SettingInfo& info) {
  return &info == &kTable[static_cast<size_t>(info.setting)];
}));

const SettingInfo* find_by(std::string_view SettingInfo::* field, std::string_view name) {
  const auto found = std::ranges::find(kTable, name, field);
  return name.empty() || found == kTable.end() ? nullptr : &*found;
}

}  // namespace

std::string SettingInfo::range_text() const {
  switch (type) {
    case kFlag:
    case kChoice:
      return fmt::format("{} or {}", choices[0], choices[1]);
    case kDirectory:
      return "one directory";
    case kListener:
    case kAdvertisedListener:
      return "PLAINTEXT://HOST:PORT";
    case kAddress:
      return "HOST:PORT";
    case kCpuList:
      return "a list like 0-3,8";
    case kSize:
      return fmt::format("{} to {}", exact_size_text(min), exact_size_text(max));
    default:
      if (max == INT64_MAX) {
        return fmt::format("{} or more", min);
      }
      return min == max ? fmt::format("only {}", min) : fmt::format("{} to {}", min, max);
  }
}

std::span<const SettingInfo> settings_table() {
  return kTable;
}

const SettingInfo* find_setting(std::string_view name) {
  const SettingInfo* const info = find_by(&SettingInfo::name, name);
  return info != nullptr ? info : find_by(&SettingInfo::alias, name);
}

const SettingInfo* find_topic_setting(std::string_view topic_name) {
  return find_by(&SettingInfo::topic_name, topic_name);
}

}  // namespace millrace
