#include "storage/log/log_reader.h"

#include <algorithm>

namespace millrace {
namespace {

uint64_t end_within(Segment& segment, const LogPoint& limit) {
  return segment.base() == limit.segment ? limit.position : segment.file().size();
}

Task<Result<Timestamp>> latest_within(Segment& segment, const LogPoint& limit) {
  if (segment.base() == limit.segment) {
    co_return limit.latest_time;
  }
  Timestamp latest = segment.index().latest_time();
  if (latest == kNoTimestamp) {  // Its time index may have been removed.
    const auto note = [&latest](BatchHeader batch, uint64_t) {
      latest = std::max(latest, batch.max_timestamp());
      return false;
    };
    const uint64_t size = segment.file().size();
    MR_CO_TRY(co_await segment.scan(0, size, note));
  }
  co_return latest;
}

}  // namespace

Task<Result<ReadOutcome>> LogReader::read(ReadRange range, std::vector<Extent>& out) {
  MR_ASSERT(log_.segments.front().base <= range.from && range.from < range.limit.offset);
  const Gate::Hold hold(log_.users);
  const auto opened = co_await open(slot_holding(range.from));
  MR_CO_TRY(opened);
  Segment& segment = **opened;

  const uint64_t end = end_within(segment, range.limit);
  const auto start = co_await find_start(segment, range.from, end);
  MR_CO_TRY(start);
  const auto stop = co_await find_stop(segment, *start, end, range);
  MR_CO_TRY(stop);
  MR_CO_TRY(co_await segment.file().lend(*start, stop->position, out));

  const bool reached_limit = stop->position == end && segment.base() == range.limit.segment;
  cursors_[next_cursor_++ % cursors_.size()] = {
      .offset = reached_limit ? range.limit.offset : stop->base_offset,
      .segment = segment.base(),
      .position = stop->position};
  co_return ReadOutcome{.bytes = stop->position - *start, .reached_limit = reached_limit};
}

Task<Result<uint64_t>> LogReader::find_start(Segment& segment, Offset offset, uint64_t end) {
  for (const Cursor& cursor : cursors_) {
    if (cursor.offset == offset && cursor.segment == segment.base()) {
      co_return cursor.position;
    }
  }
  const auto before = co_await segment.index().before_offset(offset);
  MR_CO_TRY(before);
  const auto reaches = [offset](BatchHeader batch, uint64_t) {
    return batch.last_offset() >= offset;
  };
  const auto found = co_await segment.scan(*before, end, reaches);
  MR_CO_TRY(found);
  if (found->position == end || found->base_offset > offset) {
    co_return make_error(ErrorCode::kCorrupt, "{} or its index is damaged: offset {} is missing",
                         segment.file().path(), offset.value);
  }
  co_return found->position;
}

// The first batch that is not to be returned.
Task<Result<Segment::Found>> LogReader::find_stop(Segment& segment, uint64_t start, uint64_t end,
                                                  const ReadRange& range) {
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

Task<Result<Buffer>> LogReader::batch_reaching(Timestamp time, LogPoint limit) {
  const Gate::Hold hold(log_.users);
  const auto reaches = [time](BatchHeader batch, uint64_t) {
    return batch.max_timestamp() >= time;
  };
  for (size_t slot = 0; slot <= slot_holding(limit.segment); ++slot) {
    const auto opened = co_await open(slot);
    MR_CO_TRY(opened);
    Segment& segment = **opened;
    const auto latest = co_await latest_within(segment, limit);
    MR_CO_TRY(latest);
    if (*latest < time) {
      continue;
    }
    const auto before = co_await segment.index().before_time(time);
    MR_CO_TRY(before);
    const auto found = co_await segment.scan(*before, end_within(segment, limit), reaches);
    MR_CO_TRY(found);
    if (found->size > 0) {
      co_return co_await segment.file().read(found->position, found->position + found->size);
    }
  }
  co_return Buffer();
}

Task<Result<Timestamp>> LogReader::latest_time(LogPoint limit) {
  const Gate::Hold hold(log_.users);
  Timestamp latest = kNoTimestamp;
  for (size_t slot = 0; slot <= slot_holding(limit.segment); ++slot) {
    const auto opened = co_await open(slot);
    MR_CO_TRY(opened);
    const auto in_segment = co_await latest_within(**opened, limit);
    MR_CO_TRY(in_segment);
    latest = std::max(latest, *in_segment);
  }
  co_return latest;
}

size_t LogReader::slot_holding(Offset offset) const {
  const auto after = std::ranges::upper_bound(log_.segments, offset, {}, &LogState::Slot::base);
  return after - log_.segments.begin() - 1;
}

Task<Result<Segment*>> LogReader::open(size_t slot) {
  if (!log_.segments[slot].segment) {
    const Offset base = log_.segments[slot].base;
    auto opened = co_await Segment::open_sealed(log_.context, log_.spec.directory, base);
    MR_CO_TRY(opened);
    if (!log_.segments[slot].segment) {  // Another reader may have been quicker.
      log_.segments[slot].segment = std::move(*opened);
    }
  }
  co_return log_.segments[slot].segment.get();
}

}  // namespace millrace
