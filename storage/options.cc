#include "storage/options.h"

#include <sys/resource.h>

#include <algorithm>

namespace millrace {
namespace {

// Segments get half of the process's descriptors, which leaves the rest to connections.
size_t open_files_per_store(size_t store_count) {
  constexpr size_t kOpenFilesMin = 8;
  constexpr size_t kOpenFilesMax = 16384;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<size_t>(limit.rlim_cur / 2 / store_count, kOpenFilesMin, kOpenFilesMax);
}

}  // namespace

StoreOptions StoreOptions::from(const Settings& settings, std::string directory, size_t shard_count,
                                size_t directory_count) {
  const auto size = [&](Setting setting) { return static_cast<size_t>(settings.number(setting)); };
  const auto time = [&](Setting setting) {
    return std::chrono::milliseconds(settings.number(setting));
  };
  return {.directory = std::move(directory),
          .shard_count = shard_count,
          .directory_count = directory_count,
          .direct = settings.text(Setting::kIoMode) == "direct",
          .journal_bytes = size(Setting::kJournalBytes),
          .journal_bypass_bytes = size(Setting::kJournalBypassBytes),
          .checkpoint_interval = time(Setting::kCheckpointIntervalMs),
          .tail_cache_bytes = size(Setting::kTailCacheBytes) / directory_count,
          .read_ahead_bytes = size(Setting::kReadAheadBytes),
          .open_files_max = open_files_per_store(shard_count * directory_count)};
}

LogOptions LogOptions::from(const Settings& settings) {
  const auto size = [&](Setting setting) { return static_cast<size_t>(settings.number(setting)); };
  return {.durability = settings.text(Setting::kDurability) == "write" ? Sync::kNo : Sync::kYes,
          .segment_bytes = size(Setting::kSegmentBytes),
          .segment_ms = settings.number(Setting::kSegmentMs),
          .index_interval_bytes = size(Setting::kIndexIntervalBytes)};
}

}  // namespace millrace
