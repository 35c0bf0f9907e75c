#include "storage/segment/segment.h"

#include "storage/segment/segment_name.h"

namespace millrace {
namespace {

// As in Kafka, age is measured in the records' own time where they have one.
Timestamp time_of(BatchHeader batch, Timestamp now) {
  return batch.max_timestamp().value >= 0 ? batch.max_timestamp() : now;
}

}  // namespace

Segment::Segment(SegmentContext& context, const std::string& directory, Offset base,
                 const SegmentSummary& summary)
    : base_(base),
      started_(summary.started),
      file_(context, segment_path(directory, base, kLogSuffix), summary.size),
      index_(context, directory, base, summary.index) {}

Task<Result<std::unique_ptr<Segment>>> Segment::open_sealed(SegmentContext& context,
                                                            const std::string& directory,
                                                            Offset base) {
  const std::string path = segment_path(directory, base, kLogSuffix);
  const OpenOptions options{.mode = OpenMode::kRead};
  const auto file = co_await context.shard.disk.open(path, options);
  MR_CO_TRY(file);
  const auto size = co_await (*file)->size();
  MR_CO_TRY(size);

  auto segment = std::make_unique<Segment>(context, directory, base, SegmentSummary{.size = *size});
  segment->file_.seal();
  MR_CO_TRY(co_await segment->index_.adopt_files());
  co_return segment;
}

bool Segment::accepts(BatchHeader batch, const LogOptions& options, Timestamp now) const {
  const bool fits = file_.size() + batch.size() <= options.segment_bytes;
  const bool young = time_of(batch, now).value - started_.value <= options.segment_ms;
  const bool indexable = batch.last_offset() - base_ <= INT32_MAX;
  return file_.size() == 0 || (fits && young && indexable);
}

void Segment::append(Bytes batch, const LogOptions& options, Timestamp now) {
  note(BatchHeader(batch), file_.size(), options, now);
  file_.append(batch);
}

void Segment::note(BatchHeader batch, uint64_t position, const LogOptions& options, Timestamp now) {
  if (position == 0) {
    started_ = time_of(batch, now);
  }
  index_.add(batch, position, options.index_interval_bytes);
}

Task<Result<void>> Segment::complete() {
  MR_CO_TRY(co_await file_.write(file_.size(), Sync::kYes, file_.size()));
  MR_CO_TRY(co_await file_.trim());
  index_.add_latest_time();
  const IndexSummary everything = index_.summary_with_pending();
  co_return co_await index_.store(everything.stored);
}

Result<BatchHeader> Segment::header_at(Bytes bytes, uint64_t position, uint64_t limit) const {
  if (bytes.size() >= kBatchHeaderBytes) {
    const BatchHeader batch(bytes);
    if (batch.magic() == kBatchMagic && batch.size() >= kBatchHeaderBytes &&
        batch.size() <= limit - position && batch.base_offset() >= base_) {
      return batch;
    }
  }
  return make_error(ErrorCode::kCorrupt, "{} or its index is damaged: no batch starts at byte {}",
                    file_.path(), position);
}

}  // namespace millrace
