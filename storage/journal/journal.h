#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "core/io/shard_context.h"
#include "core/runtime/signal.h"
#include "storage/journal/journal_format.h"
#include "storage/options.h"

namespace millrace {

/// What a checkpoint records of a journal: all that replay needs.
struct JournalState {
  uint64_t stamp = 0;
  uint64_t capacity = 0;
  uint64_t prewritten = 0;
  JournalMark start;  ///< The first group that may hold bytes which their segment lacks.
};

/// The writing end of one shard's journal. After any error it writes nothing more: the kernel may
/// have dropped the pages that failed, so a retry could succeed falsely.
class Journal {
 public:
  /// So few that a group in flight is never lapped, whatever has been reclaimed.
  static constexpr size_t kWritesInFlightMax = 4;

  Journal(ShardContext& shard, const StoreOptions& options);

  /// Makes and locks the file and reserves its space, but changes no byte, since an earlier start's
  /// checkpoint may still name it. That start had prewritten it up to `prewritten`.
  Task<Result<void>> open(uint64_t prewritten);

  /// Fills the ring with zeros, once in its life: a synced write over blocks that are only reserved
  /// must update their extent too. Groups go only where this has been. Ends early after stop().
  Task<Result<void>> prewrite();
  void stop() { stopping_ = true; }

  [[nodiscard]] size_t group_bytes_max() const { return group_bytes_max_; }
  [[nodiscard]] bool has_room_for(size_t group_bytes) const;

  /// Notified when has_room_for() may have changed.
  [[nodiscard]] Signal& room_changed() { return room_changed_; }

  /// Seals and writes the first `size` bytes of `group`, for which there must be room. Commits
  /// finish in the order in which they started, since replay stops at the first gap.
  Task<Result<void>> commit(Buffer group, size_t size, Sync sync);

  /// Where the next group goes.
  [[nodiscard]] JournalMark head() const { return head_; }
  [[nodiscard]] double fullness() const;
  [[nodiscard]] JournalState state_from(JournalMark start) const;

  /// Frees the groups before `mark`, which a durable checkpoint must have passed.
  void reclaim(JournalMark mark);

 private:
  /// 0 means not now.
  [[nodiscard]] uint64_t prewrite_step() const;
  [[nodiscard]] uint64_t place_for(size_t group_bytes) const;

  ShardContext& shard_;
  const StoreOptions& options_;
  const uint64_t capacity_;
  const size_t group_bytes_max_;
  const uint64_t stamp_;
  std::unique_ptr<File> file_;
  uint64_t prewritten_ = 0;
  Instant busy_until_ = Instant::min();
  bool stopping_ = false;
  std::optional<Error> failure_;

  JournalMark head_;
  uint64_t reclaimed_ = 0;  ///< A lap position.
  uint64_t finished_sequence_ = 0;
  uint64_t synced_sequence_ = 0;
  uint64_t last_unsynced_sequence_ = 0;
  Signal finished_;
  Signal room_changed_;
};

}  // namespace millrace
