#pragma once

#include <functional>
#include <optional>

#include "core/base/bytes.h"
#include "core/base/ids.h"

namespace millrace {

/// A view of one record of a stored batch.
struct StoredRecord {
  using HeaderVisitor = std::function<void(Bytes key, std::optional<Bytes> value)>;

  void for_each_header(const HeaderVisitor& visit) const;

  Offset offset;
  Timestamp timestamp;  ///< The batch's, under LogAppendTime.
  std::optional<Bytes> key;
  std::optional<Bytes> value;
  Bytes headers;  ///< Encoded, with their count.
};

}  // namespace millrace
