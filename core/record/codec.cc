#include "core/record/codec.h"

#include <algorithm>
#include <array>

namespace millrace {
namespace {

constexpr std::array<std::string_view, 5> kNames{"none", "gzip", "snappy", "lz4", "zstd"};

}  // namespace

std::string_view codec_name(Codec codec) {
  return codec <= Codec::kZstd ? kNames[static_cast<size_t>(codec)] : "unknown";
}

Result<Codec> parse_codec(std::string_view name) {
  const auto found = std::find(kNames.begin(), kNames.end(), name);
  if (found == kNames.end()) {
    return make_error(ErrorCode::kInvalidArgument,
                      "\"{}\" is not a codec; use none, gzip, snappy, lz4 or zstd", name);
  }
  return static_cast<Codec>(found - kNames.begin());
}

}  // namespace millrace
