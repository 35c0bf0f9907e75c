#pragma once

#include <cstdint>
#include <optional>

#include "storage/log/recovery_point.h"
#include "storage/recovery/partition_directory.h"

// Every decision of a log's recovery. No I/O.

namespace millrace {

enum class DirectoryVerdict {
  kCreate,
  kSetAsideAndCreate,  ///< It holds an earlier topic of the same name.
  kRecover,
  kUnidentified,     ///< Damage.
  kSegmentsMissing,  ///< Damage.
};

DirectoryVerdict judge_directory(const PartitionContents& found, Uuid topic,
                                 const RecoveryPoint& point);

/// What a scan of a segment has found.
struct SegmentScan {
  ScanPoint intact_end;
  uint64_t file_size = 0;
  uint64_t durable_size = 0;  ///< By the recovery point and the journal's marks.
  std::optional<Offset> next_segment;
  BatchOrder order;
  Offset log_start;
};

enum class TailVerdict {
  kWhole,
  kCut,  ///< What follows the intact batches is unused space, or a write that did not finish.
  kShortOfDurable,    ///< Damage.
  kShortOfSuccessor,  ///< Damage: a segment is complete before the next is made.
};

TailVerdict judge_tail(const SegmentScan& scan);

}  // namespace millrace
