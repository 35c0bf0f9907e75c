#include "storage/log/log_store.h"

#include <algorithm>

#include "core/io/small_files.h"
#include "core/runtime/fan_out.h"
#include "storage/recovery/checkpoint_file.h"
#include "storage/recovery/log_recovery.h"

namespace millrace {
namespace {

constexpr size_t kLogsClosedAtOnce = 16;

}  // namespace

LogStore::LogStore(ShardContext& shard, StoreOptions options, uint64_t generation)
    : context_(shard, std::move(options)),
      generation_(generation),
      backlog_(shard.scheduler),
      journal_(shard, context_.options),
      group_commit_(shard, journal_, backlog_),
      checkpointer_(context_, journal_, backlog_,
                    [this](JournalMark start) { return save_checkpoint(start, false); }),
      background_(shard.scheduler) {
  backlog_.bypass_bytes =
      std::min(context_.options.journal_bypass_bytes,
               journal_.group_bytes_max() - kGroupHeaderBytes - kEntryHeaderBytes);
  backlog_.journal_grew = [this] { checkpointer_.consider(); };
  backlog_.fail = [this](const Error& cause) { fail(cause); };
}

Task<Result<Log*>> LogStore::open_log(LogSpec spec, std::optional<RecoveryPoint> point) {
  if (failure_) {
    co_return *failure_;
  }
  auto state = std::make_unique<LogState>(context_, std::move(spec));
  MR_CO_TRY(co_await recover_log(*state, std::move(point)));
  const ReplicaId id = state->spec.id;
  const auto [place, added] = logs_.emplace(id, std::make_unique<Log>(std::move(state), backlog_));
  MR_ASSERT(added);
  if (failure_) {
    place->second->writer_.halt(*failure_);
  }
  co_return place->second.get();
}

Task<> LogStore::drop_log(Log& log) {
  auto owner = logs_.extract(log.state_->spec.id);
  log.writer_.halt(make_error(ErrorCode::kNotFound, "the partition has been deleted"));
  co_await log.state_->users.drain();
  owner.mapped().reset();
  backlog_.memory_freed.notify();
}

Task<Result<void>> LogStore::prepare(uint64_t journal_prewritten) {
  MR_CO_TRY(co_await journal_.open(journal_prewritten));
  const JournalMark start = journal_.head();
  co_return co_await save_checkpoint(start, false);
}

void LogStore::start() {
  started_ = true;
  background_.spawn(prewrite_journal());
  background_.spawn(group_commit_.run());
  background_.spawn(checkpointer_.run());
}

Task<> LogStore::prewrite_journal() {
  const auto outcome = co_await journal_.prewrite();
  if (!outcome) {
    fail(outcome.error());
  }
}

Task<Result<void>> LogStore::close() {
  stop_background();
  co_await background_.drain();
  if (!started_) {
    co_return Result<void>{};
  }

  FanOut finishing(context_.shard.scheduler);
  for (const auto& entry : logs_) {
    finishing.spawn(entry.second->writer_.finish());
    co_await finishing.below(kLogsClosedAtOnce);
  }
  MR_CO_TRY(co_await finishing.finish());
  if (failure_) {
    co_return *failure_;
  }
  const JournalMark start = journal_.head();
  co_return co_await save_checkpoint(start, true);
}

Task<Result<void>> LogStore::save_checkpoint(JournalMark start, bool clean) {
  const CheckpointName name{.generation = generation_, .number = context_.shard.id.value};
  CheckpointEncoder encoder(journal_.state_from(start), clean);
  for (const auto& [id, log] : logs_) {
    encoder.add(id, log->state_->recovery_point);
  }
  return replace_file(context_.shard.disk, name.path(context_.options.directory),
                      std::move(encoder).finish());
}

void LogStore::fail(const Error& cause) {
  if (failure_) {
    return;
  }
  failure_ = make_error(ErrorCode::kIo, "storage is offline: {}", cause.message);
  context_.shard.logger.error(
      "{}; the partitions of shard {} take no more writes until that is mended and the node "
      "restarted",
      cause.message, context_.shard.id.value);
  stop_background();
  for (const auto& [id, log] : logs_) {
    log->writer_.halt(*failure_);
  }
  backlog_.memory_freed.notify();
  if (on_failure) {
    on_failure(cause);
  }
}

void LogStore::stop_background() {
  journal_.stop();
  group_commit_.stop();
  checkpointer_.stop();
}

}  // namespace millrace
