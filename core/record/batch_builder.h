#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/base/bytes.h"
#include "core/base/ids.h"
#include "core/record/batch_header.h"

namespace millrace {

/// Makes record batches as a producer sends them. It keeps its memory from one to the next.
class BatchBuilder {
 public:
  /// Any bytes, or null, which is not the same as empty.
  using Field = std::optional<std::string_view>;

  struct Header {
    std::string_view key;
    Field value;
  };

  struct Record {
    Field key;
    Field value;
    std::span<const Header> headers;
    Timestamp timestamp;
  };

  /// Copies the record.
  void add(const Record& record);

  /// Makes this batch idempotent.
  void set_producer(ProducerId id, int16_t epoch, int32_t base_sequence);

  [[nodiscard]] int32_t record_count() const { return record_count_; }

  /// Of the batch so far, before compression.
  [[nodiscard]] size_t size() const { return plain_.size(); }

  /// The batch, with base offset 0 and at least one record. The bytes are good until the next call
  /// that is not const. Finishing again, say with another sequence, is allowed.
  MutableBytes finish(Codec codec = Codec::kNone);

  /// Forgets the records and the producer.
  void clear();

 private:
  void put_varint(int64_t value);
  void put_field(Field field);
  void fill_header(MutableBytes batch, Codec codec) const;

  std::vector<std::byte> plain_ = std::vector<std::byte>(kBatchHeaderBytes);
  std::vector<std::byte> compressed_;
  int32_t record_count_ = 0;
  Timestamp base_timestamp_;
  Timestamp max_timestamp_ = kNoTimestamp;
  ProducerId producer_id_ = kNoProducer;
  int16_t producer_epoch_ = -1;
  int32_t base_sequence_ = -1;
};

}  // namespace millrace
