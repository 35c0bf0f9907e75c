#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "core/base/bytes.h"
#include "core/base/ids.h"
#include "core/base/result.h"
#include "core/buffer/buffer_pool.h"
#include "core/record/batch_header.h"
#include "core/record/stored_record.h"
#include "core/runtime/scheduler.h"
#include "core/runtime/task.h"

namespace millrace {

struct BatchEdit {
  std::optional<Codec> codec;               ///< None keeps the batch's.
  std::optional<Timestamp> delete_horizon;  ///< For a batch that has none yet.
  size_t bytes_max = INT32_MAX;             ///< Of the result.
};

/// Reads and rewrites the records of stored batches, for one shard, one call at a time. It holds
/// one record and the result, and yields after about 100 microseconds' worth of work, counted
/// across calls.
///
/// A batch must be whole, with its checksum verified. It may have gaps in its offsets or no
/// records, and may be a control batch. A record is good only during the call that is given it.
///
/// Errors: kInvalidRecord for malformed records, which may come after some have been visited;
/// kUnsupported for an unknown codec; kTooLarge.
class BatchRewriter {
 public:
  BatchRewriter(Scheduler& scheduler, BufferPool& buffers);
  ~BatchRewriter();

  Task<Result<void>> for_each(Bytes batch, const std::function<void(const StoredRecord&)>& visit);

  /// The batch with only the records for which `keep` holds, good until the next call. Its offsets,
  /// leader epoch, producer fields and flags stay. Its largest timestamp becomes that of the kept
  /// records. With none kept that stays too, and the result is a bare header, as Kafka leaves one:
  /// without a codec, a base timestamp or a delete horizon.
  Task<Result<Bytes>> rewrite(Bytes batch, const BatchEdit& edit,
                              const std::function<bool(const StoredRecord&)>& keep);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace
