#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "core/base/time.h"
#include "core/io/disk.h"

namespace millrace {

/// For one shard's part of one log directory.
struct StoreOptions {
  std::string directory;
  bool direct = true;
  uint64_t journal_bytes = 0;
  size_t journal_bypass_bytes = 0;  ///< This much or more goes straight to its segment.
  Duration checkpoint_interval{0};
  size_t tail_cache_bytes = 0;
  size_t read_ahead_bytes = 0;
  size_t open_files_max = 0;
};

struct LogOptions {
  Sync durability = Sync::kYes;
  uint64_t segment_bytes = 0;
  int64_t segment_ms = 0;
  uint64_t index_interval_bytes = 0;
};

}  // namespace millrace
