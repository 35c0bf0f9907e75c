#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/io/shard_context.h"
#include "core/record/stored_record.h"

// Looks at stored data, and mends it, without an Engine. Paths are absolute.

namespace millrace {

struct Finding {
  bool is_damage = true;  ///< If not, it is normal and only worth knowing.
  std::string path;
  std::optional<uint64_t> byte;
  std::optional<Offset> offset;
  std::string text;
};

struct SegmentReport {
  Offset base;
  Offset end;
  uint64_t bytes = 0;
  uint64_t journal_only_bytes = 0;  ///< Those of `bytes` that the segment's file still lacks.
  Timestamp first_time = kNoTimestamp;
  Timestamp latest_time = kNoTimestamp;
  uint64_t batches = 0;
  uint64_t records = 0;
};

struct PartitionReport {
  std::string name;
  Offset start;
  Offset end;
  std::vector<SegmentReport> segments;
};

struct Inspection {
  bool is_data_directory = false;
  bool in_use = false;       ///< A node holds the lock, so the files may have changed meanwhile.
  bool is_cut_file = false;  ///< Bytes that a repair or a start took out of their log.
  bool counted = false;      ///< Whether every batch was read, so that the counts hold.
  std::optional<bool> stopped_cleanly;
  std::vector<PartitionReport> partitions;
  std::vector<Finding> findings;
};

struct InspectOptions {
  bool verify = false;
  /// Given each record that a consumer would get, partition by partition and in order.
  std::function<void(std::string_view partition, const StoredRecord&)> on_record;
};

/// Describes a data directory, a partition's folder or a file of batches as a start would find it,
/// journals included. It changes nothing. Damage is a finding, and no error.
Task<Result<Inspection>> inspect(ShardContext& shard, std::string path, InspectOptions options);

struct RepairStep {
  std::string path;
  std::string text;
  Offset first;  ///< Offsets from this up to `end` will have no records.
  Offset end;
};

/// Mends a data directory, or a partition's folder in one, under the directory's lock. It changes
/// nothing unless there are steps to take and `confirm` agrees to them, and yields whether it did.
/// It can be repeated after a crash at any point.
Task<Result<bool>> repair(ShardContext& shard, std::string path,
                          const std::function<bool(const std::vector<RepairStep>&)>& confirm);

}  // namespace millrace
