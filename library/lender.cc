#include "library/lender.h"

#include "library/lookups.h"

namespace millrace::library {
namespace {

constexpr size_t kDefaultReadBytes = kMiB;

/// How long a read waits for others to release their loans. It may be its own caller who has them.
constexpr std::chrono::seconds kRoomPatience{1};
/// Memory also comes free without a word to the lender.
constexpr std::chrono::milliseconds kRoomCheckInterval{10};

}  // namespace

Task<Outcome> Lender::lend(PartitionId id, millrace_range range) {
  Reads reads(home_.shard.scheduler);
  reads.bytes_max = std::min(range.max_bytes > 0 ? range.max_bytes : kDefaultReadBytes,
                             home_.shard.buffers.budget() / 8);
  reads.bytes_min = std::clamp<size_t>(range.min_bytes, 1, reads.bytes_max);
  reads.deadline = home_.after(closed_ ? 0 : range.wait_ms);

  const auto wait = waits_.emplace(std::pair(id, range.label), &reads);
  Outcome outcome = co_await read(id, range, reads);
  waits_.erase(wait);

  if (outcome.loan != nullptr && !range.for_sending) {
    const Result<void> loaded = co_await load(*outcome.loan);
    if (!loaded) {
      take_back(std::unique_ptr<millrace_loan>(outcome.loan));
      co_return loaded.error();
    }
  }
  if (outcome && outcome.loan == nullptr && closed_ && range.wait_ms != 0) {
    co_return engine_closed();
  }
  co_return outcome;
}

Task<Result<Offset>> Lender::find_beginning(PartitionId id, const millrace_range& range) {
  using enum OffsetQuery::Kind;
  if (range.since == 0 && range.from >= 0) {
    co_return Offset{range.from};
  }
  const OffsetQuery query{.kind = range.since > 0                ? kAtOrAfter
                                  : range.from == MILLRACE_START ? kStart
                                                                 : kEnd,
                          .time = {range.since}};
  const Result<TimedOffset> found = co_await find_offset(home_, id, query);
  MR_CO_TRY(found);
  co_return found->offset;
}

Task<Outcome> Lender::read(PartitionId id, const millrace_range& range, Reads& reads) {
  const Result<Offset> from = co_await find_beginning(id, range);
  MR_CO_TRY(from);
  const Offset until = range.until > 0 ? Offset{range.until} : kLastOffset;
  if (until <= *from) {
    Outcome nothing = co_await measure(home_, id);
    nothing.bytes = 0;
    nothing.offset = nothing.next = from->value;
    co_return nothing;
  }
  for (Instant deadline = kNever;;) {
    const Result<const Topic*> topic = home_.topic_of(id);
    MR_CO_TRY(topic);
    reads.items.clear();
    reads.items.emplace_back(**topic, id.index, *from, reads.bytes_max).until = until;
    co_await home_.port.read(reads);

    std::optional<Outcome> outcome;
    if (reads.items.front().bytes == 0 || has_room()) {
      outcome = borrow(reads.items.front(), range.for_sending);
    }
    co_await home_.port.release(reads);
    if (outcome) {
      co_return std::move(*outcome);
    }
    deadline = std::min(deadline, home_.shard.clock.now() + kRoomPatience);
    const bool may_retry = co_await await_room(deadline);
    if (!may_retry) {
      co_return Outcome(MILLRACE_OVERLOADED,
                        "too much of the shard's memory is on loan; release some, and try again");
    }
  }
}

// A small loan can pin a large buffer, which only the pool's own count shows. The tail cache alone
// may take that count up to the budget.
bool Lender::has_room() const {
  const size_t budget = home_.shard.buffers.budget();
  return lent_bytes_ == 0 ||
         (lent_bytes_ < budget / 4 && home_.shard.buffers.used() < budget + budget / 8);
}

Task<bool> Lender::await_room(Instant deadline) {
  while (!has_room() && home_.shard.clock.now() < deadline) {
    const Instant check = home_.shard.clock.now() + kRoomCheckInterval;
    co_await returned_.wait_until(check);
  }
  co_return has_room();
}

Outcome Lender::borrow(const Read& item, bool for_sending) {
  Outcome outcome = item.error ? Outcome(*item.error) : Outcome();
  const Offset next = std::clamp(item.next, item.offset, item.until);
  outcome.offset = item.offset.value;
  outcome.next = outcome ? next.value : item.offset.value;
  outcome.start = item.log_start.value;
  outcome.end = item.high_watermark.value;
  if (!outcome || item.bytes == 0) {
    return outcome;
  }
  size_t charge = kBlockBytes;
  for (const Extent& extent : item.extents) {
    if (!extent.file) {
      charge += extent.size;
    } else if (!for_sending) {
      charge += BufferPool::block_size_for(extent.size);
    }
  }
  auto loan = std::make_unique<millrace_loan>(lent_bytes_, charge);
  loan->extents.assign(item.extents.begin(), item.extents.end());  // They are this shard's.
  loan->from = item.offset;
  loan->next = next;
  if (for_sending) {
    for_sending_.push_back(*loan);
  }
  outcome.bytes = item.bytes;
  outcome.loan = loan.release();
  return outcome;
}

Task<Result<void>> Lender::load(millrace_loan& loan) {
  for (Extent& extent : loan.extents) {
    if (extent.file) {
      extent.memory = home_.shard.buffers.allocate(extent.size).slice(0, extent.size);
      const MutableBytes into = extent.memory.bytes();
      const Result<size_t> count = co_await extent.file->read_at(extent.position, into);
      MR_CO_TRY(count);
      if (*count < extent.size) {
        co_return Error{ErrorCode::kCorrupt,
                        "a segment ends too soon; run millrace inspect --verify"};
      }
      extent.file.reset();
      home_.shard.metrics.read_copy_bytes.add(extent.size);
    }
    loan.chunks.push_back({extent.memory.data(), extent.size});
  }
  co_return Result<void>{};
}

void Lender::take_back(std::unique_ptr<millrace_loan> loan) {
  loan.reset();
  returned_.notify();
}

void Lender::interrupt(PartitionId id, uint64_t label) {
  const auto end = waits_.upper_bound({id, label == 0 ? UINT64_MAX : label});
  for (auto wait = waits_.lower_bound({id, label}); wait != end; ++wait) {
    wait->second->hurry();
  }
}

void Lender::close() {
  closed_ = true;
  for (const auto& [key, reads] : waits_) {
    reads->hurry();
  }
}

void Lender::recall_files() {
  while (!for_sending_.empty()) {
    for_sending_.pop_front().extents.clear();
  }
}

}  // namespace millrace::library
