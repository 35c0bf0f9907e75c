#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "broker/group/group_records.h"
#include "core/base/intrusive_list.h"
#include "core/io/shard_context.h"
#include "engine/api/port.h"

namespace millrace {

/// One partition of the offsets topic, on the shard that owns it.
class OffsetsLog {
 public:
  using Apply = std::function<void(GroupRecord)>;

  /// The most that one write may hold, which a generation of a large group needs.
  static constexpr size_t kWriteBytesMax = 32 * kMiB;

  OffsetsLog(ShardContext& shard, Port& port, PartitionIndex index)
      : shard_(shard), port_(port), index_(index), appends_(shard.scheduler) {}

  /// Gives `apply` every record, oldest first.
  Task<Result<void>> replay(const Apply& apply);

  /// Finishes after the writes that have been asked for so far.
  Task<> drain();

  /// Stores all of `records` or none. Writes are stored, and finish, in the order of the calls.
  /// Those that arrive during one append share the next.
  Task<Result<void>> write(const std::vector<GroupRecord>& records);

 private:
  struct Write : ListHook<> {
    explicit Write(Scheduler& scheduler) : changed(scheduler) {}

    std::vector<std::pair<std::string, std::optional<std::string>>> records;
    size_t bytes = 0;
    std::optional<Result<void>> outcome;
    Signal changed;  ///< Each has its own, so that they can be woken in order.
  };

  Task<Result<std::string>> read_batches(Offset from);
  Task<> append_waiting();

  ShardContext& shard_;
  Port& port_;
  PartitionIndex index_;
  Appends appends_;
  IntrusiveList<Write> waiting_;
  bool appending_ = false;
};

}  // namespace millrace
