#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "storage/journal/journal_format.h"
#include "storage/log/backlog.h"
#include "storage/log/log_state.h"

namespace millrace {

/// Takes one log's batches to the disk: few new bytes through the journal, many straight to the
/// segment. One coroutine makes all of the log's own writes, so no two ever share a block.
class LogWriter : public ListHook<Backlog::Unsubmitted>,
                  public ListHook<Backlog::Unmarked>,
                  public ListHook<Backlog::Unflushed> {
 public:
  /// `log` has been recovered.
  LogWriter(LogState& log, Backlog& backlog);

  [[nodiscard]] LogState& log() const { return log_; }

  /// Copies `batch`, which has passed every check and starts at the log's end, to the tail.
  void append(Bytes batch, Timestamp now);

  void set_options(const LogOptions& options) {
    log_.spec.options = options;
    route();
  }

  /// Seals the active segment, which must not be empty, and starts another.
  void roll_now();
  /// The same, whatever it holds, with a gap up to `offset`. All before that has been deleted.
  void skip_to(Offset offset);

  /// Goes on from the log's end, which has been moved back while the writer was idle().
  void rewind();
  [[nodiscard]] bool idle() const { return !running_; }

  [[nodiscard]] bool rolling() const { return !boundaries_.empty(); }

  /// The size of the journal entry that submit() would write.
  [[nodiscard]] size_t entry_bytes() const { return entry_bytes_; }

  /// Writes the new bytes as a journal entry, and yields the point to commit() once it is durable.
  LogPoint submit(std::byte* entry);
  void commit(const LogPoint& point);

  /// Writes a journal entry without data, which says how far the segment is synced.
  void submit_mark(std::byte* entry);

  /// Finishes once all that has been appended is on stable media. The recovery point follows.
  Task<> flush();

  /// The same for a checkpoint, which the log then no longer waits for.
  Task<> flush_for_checkpoint() {
    ListHook<Backlog::Unflushed>::unlink();
    return flush();
  }

  /// The same for a log that gets no more appends, leaving its files as Kafka's tools expect them.
  Task<Result<void>> finish();

  /// Sets the log's failure. Writes in flight go on, but commit nothing.
  void halt(const Error& reason);

 private:
  enum class Step { kNone, kRoll, kFlush, kCommit, kWriteBehind };

  /// The last segment whose file exists. Those before it are sealed.
  [[nodiscard]] Segment& open_segment() const {
    return log_.segments.from_last(boundaries_.size());
  }
  [[nodiscard]] uint64_t unsubmitted_bytes() const {
    return log_.end.position - submitted_.position;
  }
  [[nodiscard]] bool bypasses_journal() const;
  [[nodiscard]] Step next_step() const;
  [[nodiscard]] bool should_write_behind() const;

  void start_segment();
  void route();
  Task<> run();
  Task<> wait_for_room(Error cause);
  Task<Result<void>> take(Step step);
  Task<Result<void>> roll();
  Task<Result<void>> flush_to_end();
  Task<Result<void>> commit_directly();
  Task<Result<void>> write_behind();

  LogState& log_;
  Backlog& backlog_;
  std::vector<SyncedEnd> boundaries_;  ///< The start of each segment that has no file yet.
  FilePlace mark_;
  LogPoint submitted_;      ///< All before it is committed, or on its way. In the open segment.
  size_t entry_bytes_ = 0;  ///< 0 unless the log is in the journal's queue.
  bool running_ = false;
  bool committing_ = false;  ///< A journal entry must not overtake a direct commit.
  Offset flush_target_;
  bool committed_unsynced_ = false;  ///< To the open segment, which the journal cannot make up for.
  bool complete_;                    ///< Whether the active segment's files need no finish().
};

}  // namespace millrace
