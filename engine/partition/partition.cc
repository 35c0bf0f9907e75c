#include "engine/partition/partition.h"
#include <chrono>
#include <utility>

namespace millrace {
namespace {

/// For the other replicas to delete records too.
constexpr Duration kDeletionPatience = std::chrono::seconds(20);

Error not_leader() {
  return {ErrorCode::kNotLeader, "another node leads the partition, or none does"};
}

bool must_try_again(const auto& outcome) {
  return outcome.failed_with(ErrorCode::kConflict);
}

Task<Result<TimedOffset>> search_by_time(Log& log, OffsetQuery query, BatchChecker& checker) {
  const Offset high_watermark = log.high_watermark();
  const auto end = co_await log.reader().point_at(high_watermark, true);
  MR_CO_TRY(end);
  const LogPoint limit = *end;
  if (query.kind == OffsetQuery::Kind::kLatestTime) {
    const auto latest = co_await log.reader().latest_time(limit);
    MR_CO_TRY(latest);
    query.time = *latest;
  }
  // The records that gave a batch its time may have been deleted since.
  for (Offset from = log.start(); from < limit.offset;) {
    const auto batch = co_await log.reader().batch_reaching(query.time, from, limit);
    MR_CO_TRY(batch);
    if (batch->empty()) {
      break;
    }
    const Bytes bytes = batch->bytes();
    const uint64_t layout = log.state().segments.layout();
    auto found = co_await checker.find_time(bytes, query.time, from);
    if (!found || found->offset != kNoOffset) {
      co_return found;
    }
    if (layout != log.state().segments.layout()) {
      co_return layout_changed();
    }
    from = BatchHeader(bytes).last_offset() + 1;
  }
  co_return TimedOffset{};
}

Task<Result<TimedOffset>> search(Partition partition, OffsetQuery query, BatchChecker& checker) {
  MR_CO_TRY(partition.check_served());
  Log& log = partition.log();
  if (query.kind == OffsetQuery::Kind::kStart) {
    co_return TimedOffset{.offset = log.start()};
  }
  if (partition.is_replicated() && !partition.leadership()->tracker().knows_high_watermark()) {
    co_return Error{ErrorCode::kWatermarkUnknown,
                    "the new leader has yet to hear from its followers"};
  }
  if (query.kind == OffsetQuery::Kind::kEnd) {
    co_return TimedOffset{.offset = log.high_watermark()};
  }
  co_return co_await search_by_time(log, query, checker);
}

/// Repeats `attempt` until no change to the segments has overlapped it.
template <class T, class Attempt>
Task<Result<T>> undisturbed(Log& log, Attempt attempt) {
  const Gate::Hold hold = log.hold();
  while (log.readable()) {
    const Task<Result<T>> task = attempt(log);
    Result<T> outcome = co_await task;
    if (!must_try_again(outcome)) {
      co_return outcome;
    }
    co_await log.reader().settled();
  }
  co_return *log.failure();
}

Task<Result<ReadOutcome>> read_batches(Partition partition, Read& item, size_t bytes_max,
                                       bool at_least_one, std::vector<Extent>& out) {
  Log& log = partition.log();
  const Gate::Hold hold = log.hold();
  do {
    const auto limit = co_await log.reader().point_at(item.high_watermark, false);
    if (!limit && !must_try_again(limit)) {
      co_return limit.error();
    }
    if (limit && item.offset >= log.start()) {
      const ReadRange range{item.offset,  *limit,     bytes_max,
                            at_least_one, item.until, item.deferrable};
      auto outcome = co_await log.reader().read(range, out);
      if (!must_try_again(outcome)) {
        co_return outcome;
      }
    }
    co_await log.reader().settled();
  } while (partition.begin_read(item));
  co_return ReadOutcome{};
}

Task<Result<Offset>> trim_head(Partition partition, Offset before) {
  Log& log = partition.log();
  const Gate::Hold hold = log.hold();
  MR_CO_TRY(partition.check_served());
  if (log.options().compaction.enabled && !log.options().deletes) {
    co_return Error{ErrorCode::kPolicyViolation,
                    "to delete records of a compacted topic, add delete to its cleanup.policy"};
  }
  const Offset high_watermark = partition.high_watermark();
  before = before == kNoOffset ? high_watermark : before;
  if (before < Offset{0} || before > high_watermark) {
    co_return make_error(ErrorCode::kOffsetOutOfRange, "offset {} is outside 0 to {}", before.value,
                         high_watermark.value);
  }
  MR_CO_TRY(co_await partition.store().advance_start(log, before));

  Scheduler& scheduler = log.state().context.shard.scheduler;
  for (const Instant deadline = scheduler.now() + kDeletionPatience; partition.is_replicated();) {
    MR_CO_TRY(partition.check_served());
    if (partition.leadership()->tracker().all_start_from(before)) {
      break;
    }
    if (scheduler.now() >= deadline) {
      co_return Error{ErrorCode::kTimedOut,
                      "not every in-sync replica has deleted the records yet"};
    }
    co_await log.changed(deadline);
  }
  co_return log.start();
}

}  // namespace

Result<void> Partition::check_served() const {
  if (!log_->readable()) {
    return *log_->failure();
  }
  if (is_replicated() && leadership() == nullptr) {
    return log_->state().failure ? *log_->state().failure : not_leader();
  }
  return {};
}

void Partition::append(Append& item, Acks acks, Timestamp now) const {
  if (Result<void> served = check_served(); !served) {
    item.error = std::move(served.error());
    return;
  }
  Leadership* const leader = leadership();
  if (leader != nullptr && acks == Acks::kAll && !leader->tracker().has_enough_in_sync()) {
    item.error = {ErrorCode::kTooFewInSync, "fewer replicas are in sync than min.insync.replicas"};
    return;
  }
  if (const std::optional<Error>& refusal = log_->refusal()) {
    item.error = refusal;
    return;
  }
  const BatchHeader batch(item.batch);
  // Nobody can have been forgotten by a log that was always empty.
  const bool may_be_forgotten = !item.follows_closely && log_->end() != Offset{0};
  const auto original = log_->producers().check(batch, may_be_forgotten);
  if (!original) {
    item.error = original.error();
    return;
  }
  const size_t producers_max = log_->state().context.options.producers_max;
  if (Result<void> room = log_->producers().check_room(batch, now, producers_max); !room) {
    item.error = std::move(room.error());
    return;
  }
  item.epoch = epoch();
  item.log_start = log_->start();
  item.base_offset = *original ? (*original)->base_offset : log_->end();
  item.end_offset = item.base_offset + batch.record_count();
  if (!*original) {
    if (item.rules.log_append_time) {  // Here, so that times rise with offsets.
      stamp_append_time(item.batch, now);
      item.append_time = now;
    }
    log_->append(item.batch, item.epoch, now);
    if (leader != nullptr) {
      leader->on_append(item.batch.size());
    }
  }
}

// In another epoch the offsets may have been cut off and filled again.
bool Partition::settle(Append& item, Acks acks) const {
  const Leadership* const leader = leadership();
  if (epoch() != item.epoch) {
    item.error = log_->failure().value_or(not_leader());
  } else if ((acks == Acks::kAll ? high_watermark() : log_->committed().offset) >=
             item.end_offset) {
    return true;
  } else if (log_->failure()) {
    item.error = log_->failure();
  } else if (leader != nullptr && acks == Acks::kAll && !leader->tracker().has_enough_in_sync()) {
    item.error = {
        ErrorCode::kUnderReplicated,
        "fewer replicas are in sync than min.insync.replicas, since the batch was stored"};
  }
  return item.error.has_value();
}

bool Partition::begin_read(Read& item) const {
  if (Result<void> served = check_served(); !served) {
    item.error = std::move(served.error());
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

Task<Result<ReadOutcome>> Partition::read(Read& item, size_t bytes_max, bool at_least_one,
                                          std::vector<Extent>& out) const {
  return read_batches(*this, item, bytes_max, at_least_one, out);
}

Task<Result<TimedOffset>> Partition::find_offset(OffsetQuery query, BatchChecker& checker) const {
  return undisturbed<TimedOffset>(
      *log_, [*this, query, &checker](Log&) { return search(*this, query, checker); });
}

// It ends at the log's end in a cluster, where a new leader's high watermark may lag behind what a
// consumer has read.
Task<Result<EpochEnd>> Partition::find_epoch_end(LeaderEpoch epoch) const {
  MR_CO_TRY(check_served());
  const Offset log_end = is_replicated() ? log_->end() : high_watermark();
  if (epoch.value < 0 || epoch > this->epoch()) {
    co_return EpochEnd{};
  }
  if (epoch == this->epoch()) {
    co_return EpochEnd{.epoch = epoch, .offset = log_end};
  }
  EpochEnd end = log_->epochs().end_of(epoch, log_end);
  end.offset = std::clamp(end.offset, log_->start(), std::max(log_->start(), log_end));
  co_return end;
}

Task<Result<uint64_t>> Partition::stored_bytes() const {
  return undisturbed<uint64_t>(*log_, [](Log& log) { return log.state().segments.bytes(); });
}

Task<Result<Offset>> Partition::delete_records(Offset before) const {
  return trim_head(*this, before);
}

}  // namespace millrace
