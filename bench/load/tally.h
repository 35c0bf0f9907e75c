#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "bench/load/histogram.h"
#include "bench/load/ledger.h"
#include "broker/protocol/kafka_error.h"
#include "core/base/time.h"

namespace millrace::bench {

struct Volume {
  uint64_t records = 0;
  uint64_t value_bytes = 0;  ///< Consumers do not look into batches, and leave it 0.
  uint64_t batches = 0;
  uint64_t requests = 0;

  Volume& operator+=(const Volume& other) {
    records += other.records;
    value_bytes += other.value_bytes;
    batches += other.batches;
    requests += other.requests;
    return *this;
  }
};

/// What the producers, or the consumers, have seen.
struct Tally {
  Volume measured;
  Volume warmup;
  Histogram latency_us;  ///< One value for each measured record.
  Instant last_record_at{};

  // These take in the warm-up too.
  Ledger ledger;
  uint64_t errors = 0;  ///< Records refused.
  protocol::KafkaError last_error = protocol::KafkaError::kNone;
  uint64_t skipped = 0;    ///< Records that were deleted before a consumer came to them.
  bool rewritten = false;  ///< The broker has given a batch another codec or time.

  void add_errors(uint64_t count, protocol::KafkaError error) {
    errors += count;
    last_error = error;
  }

  void end_warmup() {
    warmup = std::exchange(measured, {});
    latency_us.clear();
  }

  void merge(const Tally& other) {
    measured += other.measured;
    warmup += other.warmup;
    latency_us.merge(other.latency_us);
    last_record_at = std::max(last_record_at, other.last_record_at);
    ledger.merge(other.ledger);
    if (other.errors > 0) {
      add_errors(other.errors, other.last_error);
    }
    skipped += other.skipped;
    rewritten |= other.rewritten;
  }
};

}  // namespace millrace::bench
