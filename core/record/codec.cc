#include "core/record/codec.h"

#define ZLIB_CONST
#include <lz4frame.h>
#include <snappy.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>

namespace millrace {
namespace {

constexpr std::array<std::string_view, 5> kNames{"none", "gzip", "snappy", "lz4", "zstd"};

// Each of these appends its worst case to `output`, and returns how much of that it left unused.

std::byte* grow(std::vector<std::byte>& output, size_t room) {
  output.resize(output.size() + room);
  return output.data() + output.size() - room;
}

size_t add_gzip(Bytes input, std::vector<std::byte>& output) {
  constexpr int kGzipFraming = 16;
  constexpr int kMemoryLevel = 8;
  z_stream stream{};
  const int started = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                                   MAX_WBITS + kGzipFraming, kMemoryLevel, Z_DEFAULT_STRATEGY);
  MR_ASSERT(started == Z_OK);
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(input.size());
  stream.avail_out = static_cast<uInt>(deflateBound(&stream, input.size()));
  stream.next_out = reinterpret_cast<Bytef*>(grow(output, stream.avail_out));
  const int finished = deflate(&stream, Z_FINISH);
  MR_ASSERT(finished == Z_STREAM_END);
  deflateEnd(&stream);
  return stream.avail_out;
}

size_t add_snappy(Bytes input, std::vector<std::byte>& output) {
  const size_t room = snappy::MaxCompressedLength(input.size());
  size_t used = 0;
  snappy::RawCompress(reinterpret_cast<const char*>(input.data()), input.size(),
                      reinterpret_cast<char*>(grow(output, room)), &used);
  return room - used;
}

size_t add_lz4(Bytes input, std::vector<std::byte>& output) {
  LZ4F_preferences_t preferences{};
  preferences.frameInfo.blockMode = LZ4F_blockIndependent;  // The Java client reads no other.
  const size_t room = LZ4F_compressFrameBound(input.size(), &preferences);
  const size_t used =
      LZ4F_compressFrame(grow(output, room), room, input.data(), input.size(), &preferences);
  MR_ASSERT(!LZ4F_isError(used));
  return room - used;
}

size_t add_zstd(Bytes input, std::vector<std::byte>& output) {
  const size_t room = ZSTD_compressBound(input.size());
  const size_t used =
      ZSTD_compress(grow(output, room), room, input.data(), input.size(), ZSTD_CLEVEL_DEFAULT);
  MR_ASSERT(!ZSTD_isError(used));
  return room - used;
}

size_t add_plain(Bytes input, std::vector<std::byte>& output) {
  output.insert(output.end(), input.begin(), input.end());
  return 0;
}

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

void compress(Codec codec, Bytes input, std::vector<std::byte>& output) {
  constexpr std::array kCompressors{add_plain, add_gzip, add_snappy, add_lz4, add_zstd};
  MR_ASSERT(codec <= Codec::kZstd);
  const size_t unused = kCompressors[static_cast<size_t>(codec)](input, output);
  output.resize(output.size() - unused);
}

}  // namespace millrace
