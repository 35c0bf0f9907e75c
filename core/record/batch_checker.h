#pragma once

#include <cstdint>
#include <memory>

#include "core/base/bytes.h"
#include "core/base/ids.h"
#include "core/base/result.h"
#include "core/buffer/buffer_pool.h"
#include "core/record/batch_rules.h"
#include "core/runtime/scheduler.h"
#include "core/runtime/task.h"

namespace millrace {

/// Looks at every record of a batch, for one shard. An uncompressed batch needs no allocation and
/// no suspension. A compressed one is inflated a window at a time, yielding in between.
class BatchChecker {
 public:
  BatchChecker(Scheduler& scheduler, BufferPool& buffers);
  ~BatchChecker();

  /// Accepts `batch` if it is exactly one batch that a producer may append. If its header has the
  /// wrong largest timestamp, and the log will keep it, mends that and the checksum in place.
  ///
  /// Errors: kCorrupt, kInvalidRecord, kInvalidTimestamp, kTooLarge, and kUnsupported for an
  /// unknown codec.
  Task<Result<void>> check(MutableBytes batch, const BatchRules& rules, Timestamp now);

  /// The first record of a stored batch, from `from` on, whose time is `time` or later; kNoOffset
  /// if there is none. kInvalidRecord if its offset is outside the batch.
  Task<Result<TimedOffset>> find_time(Bytes batch, Timestamp time, Offset from = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace
