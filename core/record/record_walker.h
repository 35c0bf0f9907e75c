#pragma once

#include <cstdint>

#include "core/base/bytes.h"
#include "core/base/ids.h"
#include "core/base/result.h"

namespace millrace {

/// What the records of a batch have in common.
struct RecordSummary {
  int64_t count = 0;
  bool consecutive = true;        ///< The offset deltas run 0, 1, 2...
  Timestamp earliest{INT64_MAX};  ///< Of the records that have a time.
  Timestamp latest{INT64_MIN};
  TimedOffset match;  ///< The first record at or after the wanted time, by its offset delta.
};

/// Checks the structure of a batch's records, which may arrive cut at any byte. It keeps none of
/// them, so a record may be larger than any piece.
class RecordWalker {
 public:
  explicit RecordWalker(Timestamp base_time, TimedOffset wanted = {.timestamp = {INT64_MAX}})
      : base_time_(base_time), wanted_(wanted) {}

  void require_keys(bool required) { keys_required_ = required; }

  /// kInvalidRecord for a malformed record or a missing key, after which the walker is of no more
  /// use.
  Result<void> feed(Bytes piece);

  /// kInvalidRecord if the bytes ended inside a record.
  [[nodiscard]] Result<void> finish() const;

  [[nodiscard]] const RecordSummary& summary() const { return summary_; }

 private:
  /// The numbers in a record, in order. The last two repeat for each header.
  enum class Field {
    kLength,
    kAttributes,
    kTimeDelta,
    kOffsetDelta,
    kKeyLength,
    kValueLength,
    kHeaderCount,
    kHeaderKeyLength,
    kHeaderValueLength,
  };

  [[nodiscard]] bool between_records() const {
    return field_ == Field::kLength && varint_bytes_ == 0 && skip_ == 0;
  }

  template <bool KeysRequired>
  Bytes take_whole_records(Bytes piece);
  bool take_byte(uint8_t byte);
  bool take_field(int64_t value);
  bool skip_then(int64_t length, Field next);
  bool next_header();
  [[nodiscard]] Error refusal() const;
  void count_record(RecordSummary& summary, int64_t time_delta, int64_t offset_delta) const;

  Timestamp base_time_;
  TimedOffset wanted_;  ///< The least of each, with the offset as a delta.
  bool keys_required_ = false;
  bool key_missing_ = false;
  RecordSummary summary_;

  // Where we are in a record that is cut.
  Field field_ = Field::kLength;
  int64_t skip_ = 0;         ///< Bytes of a key or value that come before `field_`.
  int64_t record_left_ = 0;  ///< Bytes of the record after those.
  int64_t headers_left_ = 0;
  int64_t time_delta_ = 0;
  int64_t offset_delta_ = 0;
  uint64_t varint_bits_ = 0;
  int varint_bytes_ = 0;
};

}  // namespace millrace
