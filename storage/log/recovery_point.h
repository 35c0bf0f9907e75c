#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <vector>

#include "storage/log/producer_table.h"
#include "storage/replica_id.h"
#include "storage/segment/batch_scanner.h"
#include "storage/segment/segment.h"

namespace millrace {

/// A boundary below which a log is on stable media, and all that it takes to go on from there.
struct SyncedEnd {
  /// If not, the log was written elsewhere: all of it is scanned, and it may have gaps.
  [[nodiscard]] bool known() const { return segment != kNoOffset; }

  Offset offset;
  Offset segment = kNoOffset;
  LeaderEpoch epoch = kNoEpoch;  ///< Of the batch before it.
  SegmentSummary summary;
  std::vector<ProducerState> producers;
  bool complete = false;  ///< Whether a clean stop has trimmed the files and closed the indexes.
};

struct FilePlace {
  Offset segment = kNoOffset;
  uint64_t position = 0;

  friend auto operator<=>(const FilePlace&, const FilePlace&) = default;
};

/// What retention, compaction and the scrub have done with a log. Each saves it before it acts.
struct LogHistory {
  Offset start;        ///< Records below this are deleted, though their segment may remain.
  Offset gaps_end;     ///< Only offsets below this may be missing.
  Offset cleaned_end;  ///< No record below this has a successor with its key below this.
  Timestamp tombstones_due{INT64_MAX};  ///< When the first of those below it may go.
  Offset damaged_segment = kNoOffset;   ///< A start checks it again.
};

/// What a checkpoint records of a log.
struct RecoveryPoint {
  SyncedEnd synced;
  /// How far the journal shows the log to have been durable. Recovery must get there.
  FilePlace mark;
  LogHistory history;
};

using RecoveryPoints = std::map<ReplicaId, RecoveryPoint>;

}  // namespace millrace
