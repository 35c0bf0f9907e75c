#include "storage/log/log_state.h"

namespace millrace {

LogState::LogState(SegmentContext& shared, LogSpec log_spec)
    : context(shared),
      spec(std::move(log_spec)),
      segments(shared, spec.directory),
      changed(shared.shard.scheduler),
      users(shared.shard.scheduler) {}

SyncedEnd LogState::synced_at_end(const IndexSummary& index) {
  return {.offset = end.offset,
          .segment = end.segment,
          .epochs = epochs,
          .summary = {.size = end.position, .started = active().started(), .index = index},
          .producers = producers.snapshot(context.shard.clock.wall_time(),
                                          context.options.producer_expiry_ms)};
}

SegmentClaims LogState::claims_of(Offset base) const {
  const SyncedEnd& synced = point.synced;
  MR_ASSERT(base <= synced.segment);
  const bool sealed = base < synced.segment;
  const Offset segment_end = sealed ? segments.after(base) : synced.offset;
  const bool deleted = segment_end <= point.history.start;
  return {.directory = spec.directory,
          .base = base,
          .end = segment_end,
          .order = point.order(spec.sole_epoch),
          .gaps = deleted ? std::nullopt : std::optional(point.history.gaps.only(base)),
          .synced = sealed ? std::nullopt : std::optional(synced.summary)};
}

void LogState::stop_for_damage(std::string_view cause) {
  damage = make_error(ErrorCode::kIo, "{} is offline: {}", spec.directory, cause);
  context.shard.metrics.damaged_partitions.add(1);
  context.shard.logger.error(
      "{}; its files are kept{}: stop the node, and restore them or run `millrace inspect "
      "--repair {}`",
      damage->message,
      spec.sole_epoch ? "" : ", and another replica can replace it. If there is none",
      spec.directory);
  notify();
}

void LogState::start_segment(Offset base) {
  segments.push_back(base,
                     std::make_shared<Segment>(context, spec.directory, base, SegmentSummary{}));
  end = {.offset = base, .segment = base};
}

}  // namespace millrace
