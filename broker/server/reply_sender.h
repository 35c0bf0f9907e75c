#pragma once

#include <cstddef>
#include <vector>

#include "broker/handlers/exchange.h"
#include "core/io/extent.h"
#include "core/io/shard_context.h"
#include "core/runtime/gate.h"

namespace millrace {

/// Sends replies together, with the records that fill their gaps, and copies none of it.
class ReplySender {
 public:
  /// While it sends a range of a file, it has the drive read those that start within
  /// `read_ahead_bytes` of it, and up to so much of each.
  ReplySender(ShardContext& shard, Socket& socket, size_t read_ahead_bytes)
      : disk_(shard.disk),
        socket_(socket),
        read_ahead_bytes_(read_ahead_bytes),
        reading_ahead_(shard.scheduler) {}

  /// `exchange` must stay as it is until flush() has finished. Yields the size of its reply.
  size_t add(const Exchange& exchange);

  /// One send, unless ranges of files come in between.
  Task<Result<void>> flush();

  /// Of what has been added and not yet flushed.
  [[nodiscard]] size_t bytes_in_memory() const;

 private:
  struct FileRange {
    size_t parts_before;
    size_t file_bytes_before;
    const Extent* extent;
  };

  void add_part(Bytes part);
  Task<Result<void>> send_all();
  void read_ahead_of(const FileRange& range);

  Disk& disk_;
  Socket& socket_;
  size_t read_ahead_bytes_;
  std::vector<Bytes> parts_;
  std::vector<FileRange> files_;
  size_t file_bytes_ = 0;
  size_t next_to_read_ = 0;  ///< In `files_`.
  Gate reading_ahead_;
};

}  // namespace millrace
