#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/record/batch_header.h"

namespace millrace {

class Settings;

/// What a topic asks of new batches.
struct BatchRules {
  static BatchRules from(const Settings& topic);

  size_t bytes_max = 0;
  size_t decompressed_bytes_max = 0;
  int64_t time_before_max_ms = INT64_MAX;  ///< How far a record's time may lag the clock.
  int64_t time_after_max_ms = INT64_MAX;   ///< How far it may run ahead.
  bool keys_required = false;
  bool log_append_time = false;  ///< The log gives batches its own time, so theirs do not matter.
  std::optional<Codec> codec;    ///< To store batches in. None keeps the producer's.
};

}  // namespace millrace
