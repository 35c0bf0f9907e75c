#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <utility>

#include "core/base/intrusive_list.h"
#include "core/base/result.h"
#include "core/runtime/signal.h"
#include "storage/replica_id.h"

namespace millrace {

class LogWriter;

/// How a store's logs hand work to its background tasks.
struct Backlog {
  struct Unsubmitted;
  struct Unmarked;
  struct Unflushed;

  explicit Backlog(Scheduler& scheduler)
      : commit_wanted(scheduler), memory_freed(scheduler), suspected(scheduler) {}

  void suspect(const ReplicaId& log, Offset segment) {
    suspects.emplace(log, segment);
    suspected.notify();
  }

  size_t bypass_bytes = 0;  ///< This many new bytes, or more, skip the journal.

  /// Logs with new bytes for the journal, and the size of their entries.
  IntrusiveList<LogWriter, Unsubmitted> unsubmitted;
  size_t unsubmitted_bytes = 0;
  Signal commit_wanted;

  /// Logs that have synced their segment, which the journal is to take note of.
  IntrusiveList<LogWriter, Unmarked> unmarked;

  /// Logs that have grown since a checkpoint took them, and by how much in all.
  IntrusiveList<LogWriter, Unflushed> unflushed;
  uint64_t unflushed_bytes = 0;

  /// One log at a time writes journalled bytes to its segment; the others try again at their next
  /// append. Evenly loaded logs fall due together, and their burst would hold up the journal.
  bool writing_behind = false;
  Instant next_piece_at{};  ///< Until then only a log that is far behind writes.

  /// Otherwise a write that finds the disk full fails the store.
  bool waits_for_room = true;

  /// Notified when tail buffers have been written or dropped.
  Signal memory_freed;

  /// Segments that could not be read, for the scrub to look at at once.
  std::set<std::pair<ReplicaId, Offset>> suspects;
  Signal suspected;

  /// Called when the journal has grown.
  std::function<void()> journal_grew;

  /// Takes the whole store offline.
  std::function<void(const Error&)> fail;
};

}  // namespace millrace
