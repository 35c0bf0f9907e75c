#pragma once

#include "core/io/shard_context.h"
#include "storage/options.h"
#include "storage/segment/file_cache.h"
#include "storage/segment/tail.h"

namespace millrace {

/// What all of a store's segments share.
struct SegmentContext {
  SegmentContext(ShardContext& owner, StoreOptions store_options)
      : shard(owner),
        options(std::move(store_options)),
        files(owner.disk, options.open_files_max),
        tails(owner.buffers, options.tail_cache_bytes) {}

  /// The share of the shard's memory that tails may fill with bytes not yet in their files.
  [[nodiscard]] size_t unwritten_bytes_max() const {
    return shard.buffers.budget() / 2 / options.directory_count;
  }

  ShardContext& shard;
  const StoreOptions options;
  FileCache files;
  TailCache tails;
};

}  // namespace millrace
