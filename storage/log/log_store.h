#pragma once

#include <functional>
#include <optional>

#include "core/runtime/semaphore.h"
#include "storage/compaction/compactor.h"
#include "storage/journal/journal.h"
#include "storage/log/checkpointer.h"
#include "storage/log/group_commit.h"
#include "storage/log/log_set.h"
#include "storage/recovery/scrubber.h"
#include "storage/retention/retention.h"

namespace millrace {

/// One shard's logs in one directory, with the journal, the checkpoint and the upkeep that they
/// share.
///
/// A failed write or sync is final for all of them: they commit nothing more until a restart.
class LogStore {
 public:
  /// `generation` numbers this start, and is above that of every checkpoint in the directory.
  LogStore(ShardContext& shard, StoreOptions options, uint64_t generation);

  /// Recovers a log from `point`, or makes it. Damage yields a log that is not readable(); an error
  /// means that the directory itself is in trouble. The caller syncs the directory afterwards.
  Task<Result<Log*>> open_log(LogSpec spec, std::optional<RecoveryPoint> point);

  /// Has every checkpoint hold these too: the points of logs that belong here but are not open.
  void keep_points(RecoveryPoints points) { kept_points_ = std::move(points); }

  /// Abandons whatever is not committed, and waits for the log's users. Its files stay.
  Task<> drop_log(Log& log);

  /// Durably moves a log's start up to `offset`, which is not past its committed end. The segments
  /// before it are deleted soon after.
  Task<Result<void>> advance_start(Log& log, Offset offset);

  /// The same for an `offset` that leaves nothing of the log, which goes on from there and forgets
  /// its producers. It is past the end, or else the end is committed. Nothing may be appended
  /// meanwhile.
  Task<Result<void>> skip_to(Log& log, Offset offset);

  /// As truncate_log(). An error has stopped the log, or the whole store.
  Task<Result<void>> truncate(Log& log, Offset offset);

  /// Leaves logs that are not open out of the checkpoints from now on.
  void forget(std::span<const ReplicaId> ids);

  /// Afterwards no start looks for a log that was dropped or forgotten, so a new one can have its
  /// id. It also finishes once the store has failed. Errors: kNoSpace.
  Task<Result<void>> checkpoint() { return checkpointer_.force(); }

  /// Opens the journal and writes this generation's first checkpoint, once the logs are open.
  Task<Result<void>> prepare(uint64_t journal_prewritten);

  /// Starts to take appends. Older generations' checkpoints must be durably gone.
  void start();

  /// Comes before waiting for any work that may be held up by a full disk, on the way to close().
  void stop_waiting_for_room() { backlog_.waits_for_room = false; }

  /// Writes everything out. Also needed, and harmless, if the store never started.
  Task<Result<void>> close();

  /// Whether appends should wait for memory(). Those that are going to be refused need none.
  [[nodiscard]] bool short_of_memory() const {
    return context_.tails.unwritten_bytes() >= context_.unwritten_bytes_max() && !failure_ &&
           !context_.space.shortage();
  }
  [[nodiscard]] Waiter memory() { return backlog_.memory_freed.wait(); }

  /// To be called after a run of appends.
  void appended() { checkpointer_.consider(); }

  /// Takes the store offline, as a failed write does.
  void fail(const Error& cause);
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }

  /// Called once, from within fail().
  std::function<void(const Error& cause)> on_failure;

 private:
  Task<> fail_unless(Task<Result<void>> task);
  Task<Result<void>> save_checkpoint(bool clean);
  Task<Result<void>> save_start(LogState& log, Offset offset);
  void announce_shortage();
  void stop_background();

  SegmentResources resources_;
  SegmentContext& context_;
  uint64_t generation_;
  Backlog backlog_;
  Journal journal_;
  GroupCommit group_commit_;
  Checkpointer checkpointer_;
  LogSet logs_;
  RecoveryPoints kept_points_;
  Retention retention_;
  Compactor compactor_;
  Scrubber scrubber_;

  JournalMark replay_start_;  ///< The segments hold all that comes before it.
  Semaphore saving_;
  uint64_t saves_asked_ = 0;
  uint64_t saves_done_ = 0;

  Gate background_;
  bool started_ = false;
  std::optional<Error> failure_;
};

}  // namespace millrace
