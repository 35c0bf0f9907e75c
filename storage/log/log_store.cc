#include "storage/log/log_store.h"

#include <algorithm>

#include "core/io/small_files.h"
#include "core/runtime/fan_out.h"
#include "storage/log/truncation.h"
#include "storage/recovery/checkpoint_file.h"
#include "storage/recovery/log_recovery.h"

namespace millrace {
namespace {

constexpr size_t kLogsClosedAtOnce = 16;

}  // namespace

LogStore::LogStore(ShardContext& shard, StoreOptions options, uint64_t generation)
    : resources_(shard, std::move(options)),
      context_(resources_.context),
      generation_(generation),
      backlog_(shard.scheduler),
      journal_(shard, context_.options),
      group_commit_(shard, journal_, backlog_),
      checkpointer_(context_, journal_, backlog_,
                    [this](JournalMark start) {
                      replay_start_ = start;
                      return save_checkpoint(false);
                    }),
      retention_(context_, logs_, backlog_),
      compactor_(context_, logs_, backlog_),
      scrubber_(context_, logs_, backlog_),
      saving_(shard.scheduler, 1),
      background_(shard.scheduler) {
  backlog_.bypass_bytes =
      std::min(context_.options.journal_bypass_bytes,
               journal_.group_bytes_max() - kGroupHeaderBytes - kEntryHeaderBytes);
  backlog_.journal_grew = [this] { checkpointer_.consider(); };
  backlog_.fail = [this](const Error& cause) { fail(cause); };
  logs_.save_points = [this] { return save_checkpoint(false); };
  context_.space.on_shortage = [this] { announce_shortage(); };
}

Task<Result<Log*>> LogStore::open_log(LogSpec spec, std::optional<RecoveryPoint> point) {
  if (failure_) {
    co_return *failure_;
  }
  auto state = std::make_unique<LogState>(context_, std::move(spec));
  state->point = std::move(point).value_or(RecoveryPoint{});
  MR_CO_TRY(co_await recover_log(*state));
  const ReplicaId id = state->spec.id;
  const auto [place, added] =
      logs_.logs.emplace(id, std::make_unique<Log>(std::move(state), backlog_));
  MR_ASSERT(added);
  context_.space.log_count = logs_.logs.size();
  if (failure_) {
    place->second->writer().halt(*failure_);
  }
  co_return place->second.get();
}

Task<> LogStore::drop_log(Log& log) {
  auto owner = logs_.logs.extract(log.state().spec.id);
  context_.space.log_count = logs_.logs.size();
  log.writer().halt(make_error(ErrorCode::kNotFound, "the partition has been deleted"));
  co_await log.state().users.drain();
  owner.mapped().reset();
  backlog_.memory_freed.notify();
}

Task<Result<void>> LogStore::advance_start(Log& log, Offset offset) {
  const Gate::Hold hold = log.hold();
  LogState& state = log.state();
  MR_ASSERT(offset <= state.committed.offset);
  if (offset > state.start) {
    MR_CO_TRY(co_await save_start(state, offset));
    state.start = std::max(state.start, offset);
    state.notify();
    retention_.wake();
  }
  co_return Result<void>{};
}

Task<Result<void>> LogStore::skip_to(Log& log, Offset offset) {
  const Gate::Hold hold = log.hold();
  LogState& state = log.state();
  MR_ASSERT(offset > state.end.offset || offset == state.committed.offset);
  state.producers = {};
  state.point.synced.producers.clear();
  const auto saved = co_await save_start(state, offset);
  if (!saved) {
    fail(saved.error());  // Any later checkpoint would hold a start past the end.
  }
  if (state.failure) {
    co_return *state.failure;
  }
  if (offset > state.end.offset) {
    log.writer().skip_to(offset);
  }
  state.start = state.point.history.replicated_end = offset;
  state.notify();
  retention_.wake();
  co_return Result<void>{};
}

Task<Result<void>> LogStore::save_start(LogState& log, Offset offset) {
  log.point.history.start = std::max(log.point.history.start, offset);
  co_return co_await once_ballast_is_gone(context_.shard.scheduler, logs_.save_points);
}

Task<Result<void>> LogStore::truncate(Log& log, Offset offset) {
  const Gate::Hold hold = log.hold();
  const Result<void> outcome = co_await truncate_log(log, offset, logs_);
  if (outcome.failed_with(ErrorCode::kCorrupt)) {
    log.state().stop_for_damage(outcome.error().message);
  } else if (!outcome && !log.state().failure) {
    fail(outcome.error());
  }
  co_return outcome;
}

void LogStore::forget(std::span<const ReplicaId> ids) {
  for (const ReplicaId& id : ids) {
    kept_points_.erase(id);
  }
}

Task<Result<void>> LogStore::prepare(uint64_t journal_prewritten) {
  MR_CO_TRY(co_await journal_.open(journal_prewritten));
  MR_CO_TRY(co_await context_.space.measure());
  co_return co_await save_checkpoint(false);
}

void LogStore::start() {
  started_ = true;
  background_.spawn(fail_unless(journal_.prewrite()));
  background_.spawn(fail_unless(context_.space.run()));
  background_.spawn(group_commit_.run());
  background_.spawn(checkpointer_.run());
  background_.spawn(retention_.run());
  background_.spawn(compactor_.run());
  background_.spawn(scrubber_.run());
}

Task<> LogStore::fail_unless(Task<Result<void>> task) {
  const auto outcome = co_await task;
  if (!outcome) {
    fail(outcome.error());
  }
}

Task<Result<void>> LogStore::close() {
  stop_waiting_for_room();
  stop_background();
  for (const auto& [id, log] : logs_.logs) {
    log->state().closing = true;
    log->state().notify();
  }
  co_await background_.drain();
  if (!started_) {
    co_return Result<void>{};
  }

  FanOut finishing(context_.shard.scheduler);
  for (const auto& entry : logs_.logs) {
    finishing.spawn(entry.second->writer().finish());
    co_await finishing.below(kLogsClosedAtOnce);
  }
  MR_CO_TRY(co_await finishing.finish());
  replay_start_ = journal_.head();
  co_return co_await save_checkpoint(true);
}

// Callers who arrive during one write share the next.
Task<Result<void>> LogStore::save_checkpoint(bool clean) {
  const uint64_t asked = ++saves_asked_;
  const Semaphore::Permit turn = co_await saving_.acquire();
  if (failure_) {
    co_return *failure_;
  }
  if (saves_done_ >= asked) {
    co_return Result<void>{};
  }

  const uint64_t covered = saves_asked_;
  CheckpointEncoder encoder(journal_.state_from(replay_start_), clean);
  for (const auto& [id, log] : logs_.logs) {
    encoder.add(id, log->state().point);
  }
  for (const auto& [id, point] : kept_points_) {
    encoder.add(id, point);
  }
  const CheckpointName name{.generation = generation_, .number = context_.shard.id.value};
  const std::string path = name.path(context_.options.directory);
  std::string contents = std::move(encoder).finish();
  const auto saved = co_await replace_file(context_.shard.disk, path, std::move(contents));
  if (saved) {
    saves_done_ = covered;
  } else if (saved.error().code != ErrorCode::kNoSpace && started_) {
    fail(saved.error());
  }
  co_return saved;
}

void LogStore::announce_shortage() {
  checkpointer_.consider();
  retention_.wake();
  backlog_.memory_freed.notify();
  if (context_.space.stall()) {
    for (const auto& [id, log] : logs_.logs) {
      log->state().notify();
    }
  }
}

void LogStore::fail(const Error& cause) {
  if (failure_) {
    return;
  }
  failure_ = make_error(ErrorCode::kIo, "storage is offline: {}", cause.message);
  context_.shard.logger.error(
      "{}; the partitions of shard {} in {} take no more writes until that is mended and the node "
      "restarted",
      cause.message, context_.shard.id.value, context_.options.directory);
  stop_background();
  for (const auto& [id, log] : logs_.logs) {
    log->writer().halt(*failure_);
  }
  backlog_.memory_freed.notify();
  if (on_failure) {
    on_failure(cause);
  }
}

void LogStore::stop_background() {
  journal_.stop();
  context_.space.stop();
  group_commit_.stop();
  checkpointer_.stop();
  retention_.stop();
  compactor_.stop();
  scrubber_.stop();
}

}  // namespace millrace
