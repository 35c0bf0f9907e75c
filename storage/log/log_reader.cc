#include "storage/log/log_reader.h"

#include <algorithm>

namespace millrace {
namespace {

uint64_t end_within(Segment& segment, const LogPoint& limit) {
  return segment.base() == limit.segment ? limit.position : segment.file().size();
}

// The first batch that is not to be returned.
Task<Result<Segment::Found>> find_stop(Segment& segment, uint64_t start, uint64_t end,
                                       ReadRange range) {
  if (range.until < range.limit.offset) {
    const auto last = co_await segment.find(range.until + -1, end);
    MR_CO_TRY(last);
    const uint64_t cut = last->position + (last->base_offset < range.until ? last->size : 0);
    range.bytes_max = std::min<size_t>(range.bytes_max, cut - start);
  }
  if (end - start <= range.bytes_max) {
    co_return Segment::Found{.position = end};
  }
  const uint64_t bound = start + range.bytes_max;
  const auto before = co_await segment.index().before_position(bound);
  MR_CO_TRY(before);
  const auto crosses = [&](BatchHeader batch, uint64_t position) {
    return position + batch.size() > bound && !(range.at_least_one && position == start);
  };
  const uint64_t from = std::max(start, *before);
  co_return co_await segment.scan(from, end, crosses);
}

// Consumers' whole replies get the least, so that stalled ones leave other consumers a batch at a
// time, and followers their full replies.
size_t copy_share(const BufferPool& pool, bool is_deferrable, bool is_lone_batch) {
  if (!is_deferrable) {
    return pool.budget() / 2;
  }
  return is_lone_batch ? pool.budget() / 8 * 3 : pool.budget() / 4;
}

// Like find_stop(), for a range that can be copied before the next suspension.
Task<Result<Segment::Found>> find_stop_for_copy(Segment& segment, uint64_t start, uint64_t end,
                                                ReadRange range, const BufferPool& pool) {
  while (true) {
    const auto stop = co_await find_stop(segment, start, end, range);
    MR_CO_TRY(stop);
    const uint64_t bytes = stop->position - start;
    const bool is_lone_batch = bytes > range.bytes_max;
    const uint64_t fitting = segment.file().make_room_for_copies(
        start, stop->position, copy_share(pool, range.deferrable, is_lone_batch));
    if (fitting == bytes || (is_lone_batch && (!range.deferrable || pool.copied() == 0))) {
      co_return stop;
    }
    range.bytes_max = std::min<size_t>(range.bytes_max, fitting);
    range.at_least_one = range.at_least_one && !is_lone_batch;
  }
}

/// The largest time in the batches of `segment` that lie between `from` and `limit`.
Task<Result<Timestamp>> latest_within(Segment& segment, Offset from, const LogPoint& limit) {
  if (from <= segment.base() && segment.base() == limit.segment) {
    co_return limit.latest_time;
  }
  if (from <= segment.base()) {
    co_return co_await segment.latest_time();
  }
  const uint64_t end = end_within(segment, limit);
  const auto first = co_await segment.find(from, end);
  MR_CO_TRY(first);
  co_return co_await segment.latest_between(first->position, end);
}

Task<Result<Buffer>> first_reaching(Segment& segment, Timestamp time, Offset from,
                                    const LogPoint& limit) {
  const Offset base = segment.base();
  const auto latest = co_await latest_within(segment, base, limit);
  MR_CO_TRY(latest);
  if (*latest < time) {
    co_return Buffer();
  }
  const auto by_time = co_await segment.index().before_time(time);
  MR_CO_TRY(by_time);
  const auto by_offset = co_await segment.index().before_offset(from);
  MR_CO_TRY(by_offset);
  const auto reaches = [=](BatchHeader batch, uint64_t) {
    return batch.max_timestamp() >= time && batch.last_offset() >= from;
  };
  const auto found =
      co_await segment.scan(std::max(*by_time, *by_offset), end_within(segment, limit), reaches);
  MR_CO_TRY(found);
  if (found->size == 0) {
    co_return Buffer();
  }
  co_return co_await segment.file().read(found->position, found->position + found->size);
}

}  // namespace

Task<> LogReader::settled() {
  while (log_.segments.is_replacing()) {
    co_await log_.changed.wait();
  }
}

template <class T, class Work>
Task<Result<T>> LogReader::with_segment(Offset base, const Work& work) {
  const Gate::Hold hold(log_.users);
  const uint64_t layout = log_.segments.layout();
  const auto segment = co_await log_.segments.open(base);
  Result<T> outcome;
  if (segment) {
    const Task<Result<T>> task = work(**segment);
    Result<T> done = co_await task;
    outcome = std::move(done);
  } else {
    outcome = segment.error();
  }
  if (layout != log_.segments.layout()) {
    co_return layout_changed();
  }
  if (!outcome && outcome.error().code != ErrorCode::kConflict) {
    backlog_.suspect(log_.spec.id, base);
  }
  co_return outcome;
}

Task<Result<ReadOutcome>> LogReader::read(ReadRange range, std::vector<Extent>& out) {
  MR_ASSERT(log_.start <= range.from && range.from < range.limit.offset);
  const size_t earlier = out.size();
  const auto work = [&](Segment& segment) { return read_from(segment, range, out); };
  for (Offset base = log_.segments.holding(range.from);; base = log_.segments.after(base)) {
    const auto outcome = co_await with_segment<std::optional<ReadOutcome>>(base, work);
    if (!outcome) {
      out.resize(earlier);
      co_return outcome.error();
    }
    if (*outcome || base >= range.limit.segment) {
      co_return outcome->value_or(ReadOutcome{.reached_limit = true, .next = range.limit.offset});
    }
  }
}

Task<Result<std::optional<ReadOutcome>>> LogReader::read_from(Segment& segment,
                                                              const ReadRange& range,
                                                              std::vector<Extent>& out) {
  const uint64_t layout = log_.segments.layout();
  const uint64_t end = end_within(segment, range.limit);
  const auto start = co_await find_start(segment, end, range);
  MR_CO_TRY(start);
  if (*start == end) {
    co_return std::optional<ReadOutcome>();
  }
  const bool copies = log_.context.options.copies_reads;
  const auto finding =
      copies ? find_stop_for_copy(segment, *start, end, range, log_.context.shard.buffers)
             : find_stop(segment, *start, end, range);
  const auto stop = co_await finding;
  MR_CO_TRY(stop);
  const Offset next = offset_at(*stop, segment, range.limit);
  const bool final = next <= log_.high_watermark();
  SegmentFile& file = segment.file();
  // In all of a consumer's partitions at once, read-ahead would fill the drive's queue before the
  // producers' writes. Only the first looks past this reply; the reply's sender sees to the rest.
  const bool reads_ahead = !range.deferrable || out.empty();
  const auto lending = copies ? file.lend_copies(*start, stop->position, out, final)
                              : file.lend(*start, stop->position, out, final, reads_ahead);
  MR_CO_TRY(co_await lending);
  cursors_[next_cursor_++ % cursors_.size()] = {
      .offset = next, .segment = segment.base(), .position = stop->position, .layout = layout};
  co_return std::optional(ReadOutcome{
      .bytes = stop->position - *start, .reached_limit = next == range.limit.offset, .next = next});
}

Offset LogReader::offset_at(const Segment::Found& place, Segment& segment,
                            const LogPoint& limit) const {
  if (place.position < end_within(segment, limit)) {
    return place.base_offset;
  }
  return segment.base() == limit.segment ? limit.offset : log_.segments.after(segment.base());
}

Task<Result<uint64_t>> LogReader::find_start(Segment& segment, uint64_t end,
                                             const ReadRange& range) {
  for (const Cursor& cursor : cursors_) {
    if (cursor.offset == range.from && cursor.segment == segment.base() &&
        cursor.layout == log_.segments.layout()) {
      co_return cursor.position;
    }
  }
  const auto found = co_await segment.find(range.from, end);
  MR_CO_TRY(found);
  if (offset_at(*found, segment, range.limit) > std::max(range.from, log_.point.history.gaps_end)) {
    co_return make_error(ErrorCode::kCorrupt, "{} or its index is damaged: offset {} is missing",
                         segment.file().path(), range.from.value);
  }
  co_return found->position;
}

Task<Result<LogPoint>> LogReader::point_at(Offset offset, bool with_time) {
  if (offset == log_.committed.offset || offset == log_.end.offset) {
    co_return offset == log_.committed.offset ? log_.committed : log_.end;
  }
  const auto work = [&](Segment& segment) { return point_in(segment, offset, with_time); };
  const Offset base = log_.segments.holding(offset);
  co_return co_await with_segment<LogPoint>(base, work);
}

Task<Result<LogPoint>> LogReader::point_in(Segment& segment, Offset offset, bool with_time) {
  const ReadRange rest{.from = offset, .limit = log_.end};
  const uint64_t end = segment.file().size();
  const auto position = co_await find_start(segment, end, rest);
  MR_CO_TRY(position);
  LogPoint point{.offset = offset, .segment = segment.base(), .position = *position};
  if (with_time) {
    const Timestamp now = log_.context.shard.clock.wall_time();
    const auto summary = co_await segment.summary_before(offset, *position, now);
    MR_CO_TRY(summary);
    point.latest_time = summary->index.latest.timestamp;
  }
  co_return point;
}

Task<Result<Buffer>> LogReader::batch_reaching(Timestamp time, Offset from, LogPoint limit) {
  const auto work = [&](Segment& segment) { return first_reaching(segment, time, from, limit); };
  for (Offset base = log_.segments.holding(from);; base = log_.segments.after(base)) {
    auto batch = co_await with_segment<Buffer>(base, work);
    if (!batch || !batch->empty() || base >= limit.segment) {
      co_return batch;
    }
  }
}

Task<Result<Timestamp>> LogReader::latest_time(LogPoint limit) {
  const Offset from = log_.start;
  const auto work = [&](Segment& segment) { return latest_within(segment, from, limit); };
  Timestamp latest = kNoTimestamp;
  if (from >= limit.offset) {
    co_return latest;
  }
  for (Offset base = log_.segments.holding(from);; base = log_.segments.after(base)) {
    const auto in_segment = co_await with_segment<Timestamp>(base, work);
    MR_CO_TRY(in_segment);
    latest = std::max(latest, *in_segment);
    if (base >= limit.segment) {
      co_return latest;
    }
  }
}

}  // namespace millrace
