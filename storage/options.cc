#include "storage/options.h"

#include <algorithm>

#include "core/base/bytes.h"
#include "core/io/descriptor_plan.h"

namespace millrace {
namespace {

size_t open_files_per_store(size_t wanted, size_t store_count) {
  constexpr size_t kOpenFilesMin = 8;
  constexpr size_t kOpenFilesMax = 16384;
  const size_t total =
      std::min(wanted > 0 ? wanted : SIZE_MAX, DescriptorPlan::for_shards(1).segments);
  return std::clamp<size_t>(total / store_count, kOpenFilesMin, kOpenFilesMax);
}

// Never zero, which would spin, and short enough to be added to any Instant.
Duration pause_of(int64_t milliseconds) {
  constexpr std::chrono::milliseconds kPauseMax = std::chrono::years(100);
  return std::chrono::milliseconds(std::clamp<int64_t>(milliseconds, 1, kPauseMax.count()));
}

// Rounded up, since a rate of 0 has a meaning of its own.
uint64_t rate_share(uint64_t bytes_per_second, size_t sharers) {
  return (bytes_per_second + sharers - 1) / sharers;
}

uint64_t compaction_rate(const Settings& settings, size_t shard_count, size_t directory_count) {
  constexpr uint64_t kShardDefault = 64 * kMiB;
  const int64_t node_rate = settings.number(Setting::kCleanerIoMaxBytesPerSecond);
  if (node_rate == INT64_MAX) {
    return 0;
  }
  return node_rate == 0 ? rate_share(kShardDefault, directory_count)
                        : rate_share(node_rate, shard_count * directory_count);
}

}  // namespace

StoreOptions StoreOptions::from(const Settings& settings, std::string directory, size_t shard_count,
                                size_t directory_count) {
  const auto size = [&](Setting setting) { return static_cast<size_t>(settings.number(setting)); };
  const auto time = [&](Setting setting) { return pause_of(settings.number(setting)); };
  const size_t store_count = shard_count * directory_count;
  return {
      .directory = std::move(directory),
      .shard_count = shard_count,
      .directory_count = directory_count,
      .direct = settings.text(Setting::kIoMode) == "direct",
      .journal_bytes = size(Setting::kJournalBytes),
      .journal_bypass_bytes = size(Setting::kJournalBypassBytes),
      .checkpoint_interval = time(Setting::kCheckpointIntervalMs),
      .tail_cache_bytes = size(Setting::kTailCacheBytes) / directory_count,
      .read_ahead_bytes = size(Setting::kReadAheadBytes),
      .copies_reads = settings.text(Setting::kReadPath) == "copy",
      .open_files_max = open_files_per_store(size(Setting::kSegmentDescriptorsMax), store_count),
      .producer_expiry_ms = settings.number(Setting::kProducerIdExpirationMs),
      .producers_max = size(Setting::kMaxProducers),
      .retention_interval = time(Setting::kRetentionCheckIntervalMs),
      .compacts = settings.flag(Setting::kCleanerEnable),
      .compaction_interval = time(Setting::kCleanerBackoffMs),
      .compaction_bytes_per_second = compaction_rate(settings, shard_count, directory_count),
      .key_map_bytes = size(Setting::kCleanerDedupeBufferSize) / store_count,
      .scrub_interval = time(Setting::kScrubIntervalMs),
      .scrub_bytes_per_second = rate_share(size(Setting::kScrubBytesPerSecond), shard_count)};
}

LogOptions LogOptions::from(const Settings& settings) {
  const auto size = [&](Setting setting) { return static_cast<size_t>(settings.number(setting)); };
  const CompactionRules compaction{
      .enabled = settings.compacts(),
      .dirty_ratio_min = settings.ratio(Setting::kMinCleanableDirtyRatio),
      .lag_min_ms = settings.number(Setting::kMinCompactionLagMs),
      .lag_max_ms = settings.number(Setting::kMaxCompactionLagMs),
      .tombstone_life_ms = settings.number(Setting::kDeleteRetentionMs)};
  // Only sealed segments are compacted, so the longest lag bounds a segment's life too.
  const int64_t life_max_ms = compaction.enabled ? compaction.lag_max_ms : INT64_MAX;
  return {.durability = settings.text(Setting::kDurability) == "write" ? Sync::kNo : Sync::kYes,
          .segment_bytes = size(Setting::kSegmentBytes),
          .segment_ms = std::min(settings.number(Setting::kSegmentMs), life_max_ms),
          .index_interval_bytes = size(Setting::kIndexIntervalBytes),
          .deletes = settings.deletes(),
          .retention = {.age_ms = settings.number(Setting::kRetentionMs),
                        .bytes = settings.number(Setting::kRetentionBytes)},
          .compaction = compaction};
}

}  // namespace millrace
