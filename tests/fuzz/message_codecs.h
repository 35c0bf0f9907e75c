#pragma once

#include <cstdint>
#include <optional>

#include "broker/protocol/types.h"
#include "tests/fuzz/input.h"

namespace millrace::fuzz {

/// Reads a frame and writes it again, both without the length. None if it cannot be read.
using Recode = std::optional<ExactBytes> (*)(MutableBytes frame, int16_t version);

struct MessageCodec {
  protocol::Api api;
  Recode request;
  Recode response;
};

/// Null unless the schema has this key.
const MessageCodec* find_message_codec(int16_t api_key);

}  // namespace millrace::fuzz
