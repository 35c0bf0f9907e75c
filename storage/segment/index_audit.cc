#include "storage/segment/index_audit.h"

#include "storage/segment/segment_name.h"

namespace millrace {

IndexAudit::IndexAudit(Offset base, std::string offset_index, std::string time_index,
                       Offset lenient_end)
    : base_(base),
      lenient_end_(lenient_end),
      offsets_{kOffsetIndexFormat, std::move(offset_index)},
      times_{kTimeIndexFormat, std::move(time_index)} {}

std::optional<IndexEntry> IndexAudit::Entries::front() const {
  if (bytes.size() - used < format.entry_bytes()) {
    return std::nullopt;
  }
  return format.decode(as_bytes(bytes).data() + used);
}

void IndexAudit::add(BatchHeader batch, uint64_t position) {
  const int64_t last = batch.last_offset() - base_;
  const bool lenient = batch.last_offset() < lenient_end_;
  if (const std::optional<IndexEntry> entry = offsets_.front()) {
    position_found_ =
        entry->value == static_cast<int64_t>(position) || (lenient && position_found_);
    if (position_found_ && entry->key == last) {
      position_found_ = false;
      offsets_.pop();
    }
  }

  if (batch.max_timestamp() > latest_) {
    latest_ = batch.max_timestamp();
    const std::optional<IndexEntry> entry = times_.front();
    const int64_t first = lenient ? batch.base_offset() - base_ : last;
    if (entry && entry->key == latest_.value && first <= entry->value && entry->value <= last) {
      latest_indexed_ = latest_;
      times_.pop();
    }
  }
}

size_t IndexAudit::matched_bytes(std::string_view suffix) const {
  return suffix == kOffsetIndexSuffix ? offsets_.used : times_.used;
}

std::string_view IndexAudit::finish(bool sealed) const {
  if (!offsets_.all_used()) {
    return kOffsetIndexSuffix;
  }
  return !times_.all_used() || (sealed && latest_indexed_ != latest_) ? kTimeIndexSuffix : "";
}

}  // namespace millrace
