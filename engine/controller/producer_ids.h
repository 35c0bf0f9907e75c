#pragma once

#include "core/base/ids.h"
#include "core/runtime/semaphore.h"
#include "engine/metadata/metadata_store.h"

namespace millrace {

/// Gives out ids from blocks that it first reserves in the store, so that none comes twice.
class ProducerIds {
 public:
  ProducerIds(Scheduler& scheduler, MetadataStore& store) : store_(store), turn_(scheduler, 1) {}

  Task<Result<ProducerId>> next();

 private:
  Task<Result<void>> reserve_block();

  MetadataStore& store_;
  Semaphore turn_;
  int64_t next_ = 0;
  int64_t block_end_ = 0;
};

}  // namespace millrace
