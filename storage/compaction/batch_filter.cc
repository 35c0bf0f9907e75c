#include "storage/compaction/batch_filter.h"

#include <algorithm>

namespace millrace {

BatchFilter::BatchFilter(BatchRewriter& rewriter, const KeyMap& keys, Offset mapped_end,
                         Timestamp now, int64_t tombstone_life_ms)
    : rewriter_(rewriter),
      keys_(keys),
      mapped_end_(mapped_end),
      now_(now),
      new_horizon_{now.value + std::min(tombstone_life_ms, INT64_MAX - now.value)} {}

bool BatchFilter::keeps(const StoredRecord& record, BatchHeader batch) const {
  if (record.offset >= mapped_end_) {
    return true;
  }
  const bool expired =
      !record.value && batch.has_delete_horizon() && now_ >= batch.base_timestamp();
  return record.key && !expired && keys_.latest(*record.key) <= record.offset;
}

Task<Result<Bytes>> BatchFilter::filter(Bytes batch, bool keep_header) {
  const BatchHeader header(batch);
  if (header.is_control() || header.base_offset() >= mapped_end_) {
    co_return batch;
  }

  int32_t kept = 0;
  bool keeps_tombstones = false;
  const std::function<void(const StoredRecord&)> count = [&](const StoredRecord& record) {
    if (keeps(record, header)) {
      ++kept;
      keeps_tombstones = keeps_tombstones || !record.value;
    }
  };
  MR_CO_TRY(co_await rewriter_.for_each(batch, count));
  if (kept == 0 && !keep_header) {
    co_return Bytes{};
  }

  BatchEdit edit;
  if (keeps_tombstones && header.has_delete_horizon()) {
    tombstones_due_ = std::min(tombstones_due_, header.base_timestamp());
  } else if (keeps_tombstones && header.last_offset() < mapped_end_) {
    edit.delete_horizon = new_horizon_;
    tombstones_due_ = std::min(tombstones_due_, new_horizon_);
  }
  if (kept == header.record_count() && !edit.delete_horizon) {
    co_return batch;
  }
  const std::function<bool(const StoredRecord&)> keep = [&](const StoredRecord& record) {
    return keeps(record, header);
  };
  co_return co_await rewriter_.rewrite(batch, edit, keep);
}

}  // namespace millrace
