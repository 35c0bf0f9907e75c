#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "core/base/result.h"
#include "core/record/batch_header.h"

namespace millrace {

/// One of an idempotent producer's batches.
struct ProducerBatch {
  int32_t first_sequence = 0;
  int32_t record_count = 0;
  Offset base_offset;
};

struct ProducerState {
  /// As many as a client may have in flight, and so retry.
  static constexpr size_t kBatchesKept = 5;

  ProducerId id;
  int16_t epoch = 0;
  uint8_t batch_count = 0;
  Timestamp last_seen;
  std::array<ProducerBatch, kBatchesKept> batches;  ///< Newest first.
};

/// Tells the retries of one partition's idempotent producers from their new batches. No I/O.
class ProducerTable {
 public:
  /// By default a client gives a batch up after this long, so that no later retry is to be feared.
  static constexpr int64_t kRetryTimeMs = 120'000;

  ProducerTable() = default;
  explicit ProducerTable(const std::vector<ProducerState>& snapshot);

  /// Yields the original if `batch` is a retry, and none if it may be appended.
  /// An unknown producer must begin with sequence 0, unless it `may_be_forgotten`.
  /// Errors: kStaleProducerEpoch, kOutOfOrderSequence.
  [[nodiscard]] Result<std::optional<ProducerBatch>> check(BatchHeader batch,
                                                           bool may_be_forgotten) const;

  /// kPolicyViolation if add() would forget a producer that may still retry.
  [[nodiscard]] Result<void> check_room(BatchHeader batch, Timestamp now,
                                        size_t producers_max) const;

  /// Notes a batch as soon as it has its offsets. Beyond `producers_max`, the quietest quarter is
  /// forgotten.
  void add(BatchHeader batch, Timestamp now, size_t producers_max = SIZE_MAX);

  /// Forgets the batches from `offset` on. Their producers are expected to send them again.
  void roll_back(Offset offset);

  /// Forgets the producers that have expired, and yields the rest in the order of their ids.
  std::vector<ProducerState> snapshot(Timestamp now, int64_t expiry_ms);

  /// Whether `batch` is among the last few of its producer, whose retries check() recognises.
  [[nodiscard]] bool remembers(BatchHeader batch) const;

 private:
  /// The last to have written, of the quarter that has been silent for longest.
  [[nodiscard]] const ProducerState& quietest_quarter_end() const;

  std::unordered_map<int64_t, ProducerState> producers_;
  mutable Timestamp full_until_{INT64_MIN};  ///< Spares a flood of newcomers the search for room.
};

}  // namespace millrace
