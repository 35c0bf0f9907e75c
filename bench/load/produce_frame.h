#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "bench/workload/batch_maker.h"

namespace millrace::bench {

/// Produce requests to one topic, whose common start is encoded once.
class ProduceFrame {
 public:
  ProduceFrame(std::string_view topic, Acks acks, int32_t timeout_ms);

  /// Makes the lots' batches, and a request that holds them. It is good until the next call.
  Bytes encode(int32_t correlation_id, std::span<Lot> lots, BatchMaker& maker);

 private:
  std::vector<std::byte> bytes_;
  size_t start_bytes_;
};

}  // namespace millrace::bench
