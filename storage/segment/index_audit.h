#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/record/batch_header.h"
#include "storage/segment/index_file.h"

namespace millrace {

/// Holds a segment's two indexes against its batches. They have no checksum, but every entry can be
/// derived. No I/O.
class IndexAudit {
 public:
  /// Entries for offsets below `lenient_end` may be Kafka's, which can name a later batch of the
  /// same append.
  IndexAudit(Offset base, std::string offset_index, std::string time_index, Offset lenient_end);

  /// Notes each batch, in order.
  void add(BatchHeader batch, uint64_t position);

  /// The suffix of an index that is wrong, or nothing. That of a `sealed` segment must end with the
  /// largest time.
  [[nodiscard]] std::string_view finish(bool sealed) const;

  /// Where the first entry that matched no batch lies in the file with this suffix.
  [[nodiscard]] size_t matched_bytes(std::string_view suffix) const;

 private:
  struct Entries {
    [[nodiscard]] std::optional<IndexEntry> front() const;
    void pop() { used += format.entry_bytes(); }
    [[nodiscard]] bool all_used() const { return used == bytes.size(); }

    IndexFormat format;
    std::string bytes;
    size_t used = 0;  ///< Stays at the first entry that is wrong.
  };

  Offset base_;
  Offset lenient_end_;
  Entries offsets_;
  Entries times_;
  bool position_found_ = false;  ///< For the first of `offsets_`.
  Timestamp latest_ = kNoTimestamp;
  Timestamp latest_indexed_ = kNoTimestamp;
};

}  // namespace millrace
