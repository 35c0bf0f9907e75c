#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/load/shard_counters.h"
#include "bench/report/host.h"

namespace millrace::bench {

/// What a drive can do through its filesystem, with direct I/O.
struct DeviceLimit {
  double write_mb_per_s = 0;
  double read_mb_per_s = 0;
  double synced_write_us = 0;  ///< The median for 4 KiB, one at a time.
};

struct DriveUse {
  Drive drive;
  size_t partitions = 0;    ///< Replicas of the topic's.
  double record_share = 0;  ///< Of the produced records, the part that those replicas hold.
  std::optional<Traffic> traffic;
  std::optional<DeviceLimit> limit;
};

struct ShardUse {
  size_t node = 0;  ///< From 1.
  size_t shard = 0;
  double cpu_share = 0;
  ShardCounters counts;

  [[nodiscard]] uint64_t count(std::string_view name) const {
    const auto found = counts.find(name);
    return found == counts.end() ? 0 : found->second;
  }
};

/// What the brokers and their drives did in the measured time, as far as that can be seen.
struct Usage {
  double seconds = 0;
  size_t server_cpus = 0;                 ///< 0 if it is not known.
  std::optional<uint64_t> written_bytes;  ///< What the kernel charges to the brokers' processes.
  std::vector<DriveUse> drives;
  std::vector<ShardUse> shards;

  /// Over all shards.
  [[nodiscard]] uint64_t count(std::string_view name) const {
    uint64_t total = 0;
    for (const ShardUse& each : shards) {
      total += each.count(name);
    }
    return total;
  }
};

}  // namespace millrace::bench
