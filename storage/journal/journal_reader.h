#pragma once

#include <cstdint>
#include <optional>

#include "core/buffer/buffer_pool.h"
#include "core/io/disk.h"
#include "storage/journal/journal.h"

namespace millrace {

/// Reads back, in order, the groups that a checkpoint has not passed.
class JournalReader {
 public:
  JournalReader(File& file, BufferPool& buffers, const JournalState& state)
      : file_(file),
        buffers_(buffers),
        state_(state),
        position_(state.start.lap_position % state.capacity),
        sequence_(state.start.sequence) {}

  /// The next group, good until the next call; empty at the end. A damaged group is a torn write
  /// and so the end, unless a later group says that it had been synced: that is kCorrupt.
  Task<Result<Bytes>> next();

 private:
  struct Group {
    GroupHeader header;
    Bytes bytes;
  };

  Task<Result<Bytes>> view(uint64_t position, size_t length);
  Task<Result<std::optional<Group>>> group_at(uint64_t position);
  Task<Result<void>> check_nothing_follows();

  File& file_;
  BufferPool& buffers_;
  JournalState state_;
  uint64_t position_;
  uint64_t sequence_;
  Buffer window_;
  uint64_t window_position_ = 0;
};

}  // namespace millrace
