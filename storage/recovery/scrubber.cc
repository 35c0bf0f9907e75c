#include "storage/recovery/scrubber.h"

#include <algorithm>
#include <utility>

namespace millrace {
namespace {

constexpr Duration kFirstPassDelay = std::chrono::seconds(30);
constexpr Duration kSuspicionPause = std::chrono::milliseconds(250);

/// What opening a segment's files counts for, so that many small ones are paced too.
constexpr uint64_t kSegmentCostBytes = 64 * kKiB;

Task<Result<void>> abandon() {
  co_return layout_changed();
}

}  // namespace

Task<> Scrubber::run() {
  Gate tasks(context_.shard.scheduler);
  tasks.spawn(follow_suspicions());
  if (context_.options.scrub_bytes_per_second > 0) {
    tasks.spawn(make_passes());
  }
  co_await tasks.drain();
}

void Scrubber::stop() {
  rounds_.stop();
  backlog_.suspected.notify();
}

Task<> Scrubber::make_passes() {
  const Duration interval = context_.options.scrub_interval;
  for (Duration pause = std::min(kFirstPassDelay, interval);; pause = interval) {
    const bool due = co_await rounds_.next(pause);
    if (!due) {
      co_return;
    }
    std::vector<ReplicaId> ids;
    ids.reserve(logs_.logs.size());
    for (const auto& entry : logs_.logs) {
      ids.push_back(entry.first);
    }
    // From anywhere, so that restarts do not keep the same logs from their turn.
    const uint64_t first = ids.empty() ? 0 : context_.shard.random.next() % ids.size();
    for (size_t count = 0; count < ids.size() && !rounds_.stopping(); ++count) {
      if (Log* const log = logs_.find(ids[(first + count) % ids.size()])) {
        co_await scrub_log(*log);
      }
    }
  }
}

Task<> Scrubber::scrub_log(Log& log) {
  LogState& state = log.state();
  const Gate::Hold hold = log.hold();
  Pacer pacer(state, context_.options.scrub_bytes_per_second);
  const Offset last = state.point.synced.segment;  // A busy log must not hold the scrub for ever.
  for (Offset base = kNoOffset; !state.is_stopped();) {
    base = state.segments.after(base);
    if (base == kNoOffset || base > last) {
      break;
    }
    co_await scrub_segment(log, base, pacer);
  }
}

Task<> Scrubber::follow_suspicions() {
  while (!rounds_.stopping()) {
    if (backlog_.suspects.empty()) {
      co_await backlog_.suspected.wait();
      continue;
    }
    const auto suspects = std::exchange(backlog_.suspects, {});
    for (const auto& suspect : suspects) {
      Log* const log = logs_.find(suspect.first);
      if (log != nullptr && (log->state().in_upkeep || log->writer().rolling())) {
        backlog_.suspects.insert(suspect);  // Nothing could be mended yet.
      } else if (log != nullptr && suspect.second <= log->state().point.synced.segment) {
        const Gate::Hold hold = log->hold();
        Pacer unlimited(log->state(), 0);
        co_await scrub_segment(*log, suspect.second, unlimited);
      }
    }
    co_await rounds_.next(kSuspicionPause);
  }
}

Task<> Scrubber::scrub_segment(Log& log, Offset base, Pacer& pacer) {
  LogState& state = log.state();
  if (state.is_stopped() ||
      (base == state.point.synced.segment && state.point.synced.summary.size == 0)) {
    co_return;
  }
  const auto segment = co_await state.segments.open(base);
  if (segment.failed_with(ErrorCode::kConflict)) {
    co_return;
  }
  const uint64_t layout = state.segments.layout();
  const auto is_outdated = [&] {
    return segment ? !state.segments.is_current(**segment) : layout != state.segments.layout();
  };

  // A segment that has been deleted is let go of at once, since its space is freed only then.
  const Pace pace = [&](uint64_t bytes) {
    context_.shard.metrics.scrubbed_bytes.add(bytes);
    return is_outdated() ? abandon() : pacer.pace(bytes);
  };
  const SegmentClaims claims = state.claims_of(base);
  const auto verdict =
      co_await check_segment(context_.shard, context_.options.direct, claims, pace);
  if (is_outdated() || state.is_stopped()) {
    co_return;
  }
  if (!verdict || !verdict->damage.empty()) {
    state.point.history.damaged_segment = base;
    state.stop_for_damage(verdict ? verdict->damage : verdict.error().message);
    const Task<Result<void>> save = logs_.save_points();
    [[maybe_unused]] const auto saved = co_await save;  // If not now, then by the next checkpoint.
  } else if (!verdict->bad_index.empty()) {
    co_await mend_indexes(log, base, verdict->bad_index);
  }
  [[maybe_unused]] const auto paced = co_await pacer.pace(kSegmentCostBytes);
}

Task<> Scrubber::mend_indexes(Log& log, Offset base, std::string bad_index) {
  LogState& state = log.state();
  if (base == state.end.segment) {
    log.writer().roll_now();  // Only the indexes of a sealed segment can be replaced.
  }
  if (base == state.point.synced.segment || state.in_upkeep) {
    backlog_.suspect(state.spec.id, base);
    co_return;
  }

  const UpkeepClaim claim(state);
  const SegmentClaims claims = state.claims_of(base);
  const auto rebuilt =
      co_await rebuild_indexes(context_, claims, state.spec.options.index_interval_bytes);
  state.segments.begin_replacing(base, claims.end);
  state.segments.end_replacing();
  if (rebuilt) {
    context_.shard.logger.warn("{} was wrong or missing, and has been rebuilt", bad_index);
  } else if (rebuilt.error().code == ErrorCode::kIo) {
    backlog_.fail(rebuilt.error());
  } else {
    context_.shard.logger.error("{} is wrong or missing, and cannot be rebuilt: {}", bad_index,
                                rebuilt.error().message);
  }
}

}  // namespace millrace
