#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "bench/load/histogram.h"
#include "broker/protocol/kafka_error.h"
#include "core/base/time.h"

namespace millrace::bench {

/// What the producers, or the consumers, have seen since the warm-up.
struct Tally {
  uint64_t records = 0;
  uint64_t warmup_records = 0;
  uint64_t errors = 0;  ///< Records refused, warm-up included.
  protocol::KafkaError last_error = protocol::KafkaError::kNone;
  Instant last_record_at{};
  Histogram latency_us;  ///< One value for each record.

  void add(uint64_t count, Instant now) {
    records += count;
    last_record_at = now;
  }

  void add_timed(uint64_t count, Instant since, Instant now) {
    add(count, now);
    latency_us.record(std::chrono::ceil<std::chrono::microseconds>(now - since).count(), count);
  }

  void add_errors(uint64_t count, protocol::KafkaError error) {
    errors += count;
    last_error = error;
  }

  void end_warmup() {
    warmup_records = std::exchange(records, 0);
    latency_us.clear();
  }

  void merge(const Tally& other) {
    records += other.records;
    warmup_records += other.warmup_records;
    if (other.errors > 0) {
      add_errors(other.errors, other.last_error);
    }
    last_record_at = std::max(last_record_at, other.last_record_at);
    latency_us.merge(other.latency_us);
  }
};

}  // namespace millrace::bench
