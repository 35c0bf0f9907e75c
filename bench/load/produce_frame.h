#pragma once

#include <string_view>
#include <vector>

#include "bench/load/workload.h"
#include "core/base/bytes.h"
#include "core/base/ids.h"

namespace millrace::bench {

/// A Produce request that is encoded once, with incompressible values, and patched for each send.
class ProduceFrame {
 public:
  struct Options {
    std::string_view topic;
    size_t batch_count = 1;
    int32_t timeout_ms = 0;
    Timestamp timestamp;
    uint64_t seed = 0;
  };

  /// The workload gives the batches' shape and codec, and the acknowledgement to ask for.
  ProduceFrame(const Workload& workload, const Options& options);

  [[nodiscard]] Bytes bytes() const { return bytes_; }

  void set_correlation_id(int32_t correlation_id);
  void set_partition(size_t batch, PartitionIndex partition);

  /// Writes `time` into every batch, for sent_at(). Needs Workload::measures_end_to_end().
  void set_sent_at(Instant time);

 private:
  std::vector<std::byte> bytes_;
  std::vector<size_t> batch_starts_;
};

}  // namespace millrace::bench
