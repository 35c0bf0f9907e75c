#pragma once

#include <optional>

#include "core/record/batch_rewriter.h"
#include "storage/compaction/key_map.h"

namespace millrace {

/// Decides, for one round, what is left of each batch.
///
/// A record goes if a later one has its key, or if it has none. A tombstone is first given a time
/// from which it may go, in the round that removes its predecessors, as Kafka does.
class BatchFilter {
 public:
  /// `keys` covers the records below `mapped_end` that no earlier round has.
  BatchFilter(BatchRewriter& rewriter, const KeyMap& keys, Offset mapped_end, Timestamp now,
              int64_t tombstone_life_ms);

  /// Empty if nothing is left, or else good until the next call. With `keep_header`, the header is.
  Task<Result<Bytes>> filter(Bytes batch, bool keep_header);

  /// When the first of the tombstones that were kept may go.
  [[nodiscard]] Timestamp tombstones_due() const { return tombstones_due_; }

 private:
  [[nodiscard]] bool keeps(const StoredRecord& record, BatchHeader batch) const;

  BatchRewriter& rewriter_;
  const KeyMap& keys_;
  Offset mapped_end_;
  Timestamp now_;
  Timestamp new_horizon_;
  Timestamp tombstones_due_{INT64_MAX};
};

}  // namespace millrace
