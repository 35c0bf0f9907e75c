#pragma once

#include "core/io/shard_context.h"
#include "storage/options.h"
#include "storage/segment/file_cache.h"
#include "storage/segment/space.h"
#include "storage/segment/tail.h"

namespace millrace {

/// What all of a store's segments share.
struct SegmentContext {
  /// The share of the shard's memory that tails may fill with bytes not yet in their files.
  [[nodiscard]] size_t unwritten_bytes_max() const {
    return shard.buffers.budget() / 2 / options.directory_count;
  }

  ShardContext& shard;
  const StoreOptions& options;
  FileCache& files;
  TailCache& tails;
  Space& space;
};

/// Owns what a SegmentContext refers to.
struct SegmentResources {
  SegmentResources(ShardContext& shard, StoreOptions store_options)
      : options(std::move(store_options)),
        files(shard.disk, options.open_files_max),
        tails(shard.buffers, options.tail_cache_bytes),
        space(shard, options, tails),
        context{shard, options, files, tails, space} {}

  const StoreOptions options;
  FileCache files;
  TailCache tails;
  Space space;
  SegmentContext context;
};

}  // namespace millrace
