#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "core/base/time.h"
#include "core/io/disk.h"
#include "core/settings/settings.h"

namespace millrace {

/// For one shard's part of one log directory.
struct StoreOptions {
  /// The share that one of `shard_count` shards has in one of `directory_count` directories.
  static StoreOptions from(const Settings& settings, std::string directory, size_t shard_count,
                           size_t directory_count);

  std::string directory;
  size_t shard_count = 1;
  size_t directory_count = 1;
  bool direct = true;
  uint64_t journal_bytes = 0;
  size_t journal_bypass_bytes = 0;  ///< This much or more goes straight to its segment.
  Duration checkpoint_interval{0};
  size_t tail_cache_bytes = 0;
  size_t read_ahead_bytes = 0;
  bool copies_reads = false;  ///< Readers get buffers, never ranges of files to splice.
  size_t open_files_max = 0;
  int64_t producer_expiry_ms = INT64_MAX;
  size_t producers_max = SIZE_MAX;  ///< That one log remembers.

  Duration retention_interval{0};
  bool compacts = false;
  Duration compaction_interval{0};
  uint64_t compaction_bytes_per_second = 0;  ///< 0 means no limit.
  size_t key_map_bytes = 0;
  Duration scrub_interval{0};
  uint64_t scrub_bytes_per_second = 0;  ///< 0 means no scrub.
};

/// Negative means no limit.
struct RetentionLimits {
  int64_t age_ms = -1;
  int64_t bytes = -1;
};

struct CompactionRules {
  bool enabled = false;
  double dirty_ratio_min = 0;
  int64_t lag_min_ms = 0;
  int64_t lag_max_ms = INT64_MAX;
  int64_t tombstone_life_ms = 0;
};

struct LogOptions {
  /// `settings` are a topic's.
  static LogOptions from(const Settings& settings);

  Sync durability = Sync::kYes;
  uint64_t segment_bytes = 0;
  int64_t segment_ms = 0;
  uint64_t index_interval_bytes = 0;
  bool deletes = false;  ///< Whether the retention limits apply.
  RetentionLimits retention;
  CompactionRules compaction;
};

}  // namespace millrace
