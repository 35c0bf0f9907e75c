#pragma once

#include <cstdint>
#include <vector>

#include "core/base/result.h"
#include "core/record/batch_header.h"
#include "core/record/stored_record.h"

namespace millrace {

/// Decodes the records of one stored batch, which may arrive cut at any byte. It copies only a
/// record that is cut. After an error, always kInvalidRecord, it is of no more use.
class RecordReader {
 public:
  struct Entry {
    StoredRecord record;
    Bytes encoded_after_time;  ///< From the offset delta to the end.
  };

  explicit RecordReader(BatchHeader header) : header_(header) {}

  /// Takes the next record from the front of `piece`, or takes all of it and yields null. The entry
  /// is good until the next call, if the piece is.
  Result<const Entry*> next(Bytes& piece);

  /// Checks that the batch may end here.
  [[nodiscard]] Result<void> finish() const;

 private:
  Result<const Entry*> join(Bytes& piece);
  Result<const Entry*> decode(Bytes body);
  [[nodiscard]] Error malformed(std::string_view cause) const;

  BatchHeader header_;
  Entry entry_;
  int64_t count_ = 0;
  int64_t offset_delta_ = -1;

  // A record that is cut: first its length, and once that is known, its body.
  std::vector<std::byte> held_;
  size_t held_body_bytes_ = 0;
  bool joining_ = false;
};

}  // namespace millrace
