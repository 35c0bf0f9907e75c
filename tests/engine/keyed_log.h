#pragma once

#include <map>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "tests/engine/test_node.h"

namespace millrace {

struct KeyedRecord {
  std::optional<std::string> key;
  std::optional<std::string> value;
  Timestamp time;

  friend bool operator==(const KeyedRecord&, const KeyedRecord&) = default;
  friend std::ostream& operator<<(std::ostream& out, const KeyedRecord& record) {
    return out << record.key.value_or("null") << '=' << record.value.value_or("null").substr(0, 8);
  }
};

/// By offset.
using KeyedRecords = std::map<int64_t, KeyedRecord>;

std::string make_keyed_batch(const std::vector<KeyedRecord>& records, const BatchShape& shape = {});

Result<Offset> find_offset(TestNode& node, const TopicPointer& topic, OffsetQuery::Kind kind,
                           int32_t partition = 0);

/// What a consumer gets from `from`, or from the start, up to the high watermark.
Result<KeyedRecords> read_records(TestNode& node, const TopicPointer& topic,
                                  std::optional<Offset> from = {});

/// Whether `found`, a log that starts at `start`, is what retention and compaction may have made of
/// `sent`: nothing changed, each key with its latest value, and no deleted key back.
Result<void> check_remains(const KeyedRecords& sent, const KeyedRecords& found, Offset start,
                           bool compacted);

}  // namespace millrace
