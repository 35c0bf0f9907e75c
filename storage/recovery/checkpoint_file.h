#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/binary.h"
#include "storage/journal/journal.h"
#include "storage/log/recovery_point.h"

namespace millrace {

/// Each start writes checkpoints under new names, and removes the old ones only when all the new
/// are durable. So no recovery point is lost while partitions move between shards.
struct CheckpointName {
  uint64_t generation = 0;
  uint32_t number = 0;  ///< Of the shard that wrote it, and so of its journal.

  static std::optional<CheckpointName> parse(std::string_view file_name);
  [[nodiscard]] std::string path(std::string_view directory) const;

  friend auto operator<=>(const CheckpointName&, const CheckpointName&) = default;
};

struct Checkpoint {
  JournalState journal;
  bool clean = false;  ///< Written by a clean stop, so that the journal holds nothing more.
  RecoveryPoints points;
  bool one_copy_damaged = false;
};

/// The file holds the checkpoint twice, since the journal cannot be read without it.
class CheckpointEncoder {
 public:
  CheckpointEncoder(const JournalState& journal, bool clean);
  void add(const ReplicaId& id, const RecoveryPoint& point);
  [[nodiscard]] std::string finish() &&;

 private:
  BinaryWriter writer_;
};

/// Errors: kCorrupt, and kUnsupported for another release's format.
Result<Checkpoint> decode_checkpoint(std::string_view file);

}  // namespace millrace
