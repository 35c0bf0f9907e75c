#include "engine/partition/partition.h"

namespace millrace {
namespace {

Task<Result<TimedOffset>> search(Log& log, OffsetQuery query, BatchChecker& checker) {
  if (!log.readable()) {
    co_return *log.failure();
  }
  const LogPoint limit = log.committed();
  if (query.kind == OffsetQuery::Kind::kStart || query.kind == OffsetQuery::Kind::kEnd) {
    co_return TimedOffset{.offset =
                              query.kind == OffsetQuery::Kind::kEnd ? limit.offset : log.start()};
  }

  const Gate::Hold hold = log.hold();
  if (query.kind == OffsetQuery::Kind::kLatestTime) {
    const auto latest = co_await log.reader().latest_time(limit);
    MR_CO_TRY(latest);
    query.time = *latest;
  }
  const auto batch = co_await log.reader().batch_reaching(query.time, limit);
  MR_CO_TRY(batch);
  if (batch->empty()) {
    co_return TimedOffset{};
  }
  const Bytes bytes = batch->bytes();
  co_return co_await checker.find_time(bytes, query.time);
}

}  // namespace

void Partition::append(Append& item, Timestamp now) const {
  if (log_->failure()) {
    item.error = log_->failure();
    return;
  }
  const BatchHeader batch(item.batch);
  const auto original = log_->producers().check(batch, log_->end());
  if (!original) {
    item.error = original.error();
    return;
  }
  item.log_start = log_->start();
  item.base_offset = *original ? (*original)->base_offset : log_->end();
  item.end_offset = item.base_offset + batch.record_count();
  if (!*original) {
    if (item.rules.log_append_time) {  // Here, so that times rise with offsets.
      stamp_append_time(item.batch, now);
      item.append_time = now;
    }
    log_->append(item.batch, epoch_, now);
  }
}

bool Partition::begin_read(Read& item) const {
  if (!log_->readable()) {
    item.error = log_->failure();
    return false;
  }
  item.log_start = log_->start();
  item.high_watermark = high_watermark();
  if (item.offset < log_->start() || item.offset > log_->end()) {
    item.error = make_error(ErrorCode::kOffsetOutOfRange, "offset {} is outside {} to {}",
                            item.offset.value, log_->start().value, log_->end().value);
    return false;
  }
  return item.offset < item.high_watermark;
}

Task<Result<ReadOutcome>> Partition::read(const Read& item, size_t bytes_max, bool at_least_one,
                                          std::vector<Extent>& out) const {
  return log_->reader().read({.from = item.offset,
                              .limit = log_->committed(),
                              .bytes_max = bytes_max,
                              .at_least_one = at_least_one},
                             out);
}

Task<Result<TimedOffset>> Partition::find_offset(OffsetQuery query, BatchChecker& checker) const {
  return search(*log_, query, checker);
}

Task<Result<Offset>> Partition::delete_records(Offset /*before*/) const {
  co_return make_error(ErrorCode::kUnsupported, "records cannot be deleted");
}

}  // namespace millrace
