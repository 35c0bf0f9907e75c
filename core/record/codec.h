#pragma once

#include <string_view>

#include "core/base/result.h"
#include "core/record/batch_header.h"

namespace millrace {

/// As Kafka's `compression.type` spells them: none, gzip, snappy, lz4, zstd.
std::string_view codec_name(Codec codec);
Result<Codec> parse_codec(std::string_view name);

}  // namespace millrace
