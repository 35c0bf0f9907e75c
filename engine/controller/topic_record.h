#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/base/uuid.h"
#include "core/settings/settings.h"

namespace millrace {

/// What the metadata store keeps of a topic. Which shard holds a partition is not part of it.
struct TopicRecord {
  Uuid id;
  int32_t partition_count = 0;
  TopicOverrides overrides;

  [[nodiscard]] std::string encode() const;
  static Result<TopicRecord> decode(std::string_view value);
};

}  // namespace millrace
