#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "storage/journal/journal.h"
#include "storage/log/checkpointer.h"
#include "storage/log/group_commit.h"
#include "storage/log/log.h"

namespace millrace {

/// One shard's logs in one directory, with the journal and the checkpoint that they share.
///
/// A failed write or sync is final for all of them: they commit nothing more until a restart.
class LogStore {
 public:
  /// `generation` numbers this start, and is above that of every checkpoint in the directory.
  LogStore(ShardContext& shard, StoreOptions options, uint64_t generation);

  /// Recovers a log from `point`, or makes it. Damage yields a log that is not readable(); an error
  /// means that the directory itself is in trouble. The caller syncs the directory afterwards.
  Task<Result<Log*>> open_log(LogSpec spec, std::optional<RecoveryPoint> point);

  /// Abandons whatever is not committed, and waits for the log's users. Its files stay.
  Task<> drop_log(Log& log);

  /// Opens the journal and writes this generation's first checkpoint, once the logs are open.
  Task<Result<void>> prepare(uint64_t journal_prewritten);

  /// Starts to take appends. Older generations' checkpoints must be durably gone.
  void start();

  /// Writes everything out. Also needed, and harmless, if the store never started.
  Task<Result<void>> close();

  /// Whether appends should wait for memory().
  [[nodiscard]] bool short_of_memory() const {
    return !failure_ && context_.tails.unwritten_bytes() >= context_.unwritten_bytes_max();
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
  Task<> prewrite_journal();
  Task<Result<void>> save_checkpoint(JournalMark start, bool clean);
  void stop_background();

  SegmentContext context_;
  uint64_t generation_;
  Backlog backlog_;
  Journal journal_;
  GroupCommit group_commit_;
  Checkpointer checkpointer_;
  std::map<ReplicaId, std::unique_ptr<Log>> logs_;
  Gate background_;
  bool started_ = false;
  std::optional<Error> failure_;
};

}  // namespace millrace
