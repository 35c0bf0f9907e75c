#include "core/record/batch_rules.h"

#include "core/record/codec.h"
#include "core/settings/settings.h"

namespace millrace {
namespace {

std::optional<Codec> stored_codec(std::string_view compression_type) {
  if (compression_type == "producer") {
    return std::nullopt;
  }
  return compression_type == "uncompressed" ? Codec::kNone : parse_codec(compression_type).value();
}

}  // namespace

BatchRules BatchRules::from(const Settings& topic) {
  return {.bytes_max = static_cast<size_t>(topic.number(Setting::kMessageMaxBytes)),
          .decompressed_bytes_max =
              static_cast<size_t>(topic.number(Setting::kMessageMaxDecompressedBytes)),
          .time_before_max_ms = topic.number(Setting::kTimestampBeforeMaxMs),
          .time_after_max_ms = topic.number(Setting::kTimestampAfterMaxMs),
          .keys_required = topic.compacts(),
          .log_append_time = topic.text(Setting::kTimestampType) == "LogAppendTime",
          .codec = stored_codec(topic.text(Setting::kCompressionType))};
}

}  // namespace millrace
