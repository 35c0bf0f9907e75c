#include "core/record/compressor.h"

#define ZLIB_CONST
#include <lz4frame.h>
#include <snappy.h>
#include <zlib.h>
#include <zstd.h>

namespace millrace {
namespace {

using Output = std::vector<std::byte>;

/// Lends `fill` that much room at the end of `output`, and keeps as many bytes as it returns.
template <class Fill>
void extend(Output& output, size_t room, Fill fill) {
  const size_t start = output.size();
  output.resize(start + room);
  const size_t used = fill(output.data() + start, room);
  MR_ASSERT(used <= room);  // The error codes of LZ4 and zstd are huge numbers.
  output.resize(start + used);
}

class Copier final : public Compressor {
  void add(Bytes piece, Place /*place*/, Output& output) override {
    output.insert(output.end(), piece.begin(), piece.end());
  }
};

class GzipCompressor final : public Compressor {
 public:
  GzipCompressor() {
    constexpr int kGzipFraming = 16;
    constexpr int kMemoryLevel = 8;
    const int status = deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                                    MAX_WBITS + kGzipFraming, kMemoryLevel, Z_DEFAULT_STRATEGY);
    MR_ASSERT(status == Z_OK);
  }
  ~GzipCompressor() override { deflateEnd(&stream_); }

 private:
  void add(Bytes piece, Place place, Output& output) override {
    if (place.first) {
      deflateReset(&stream_);
    }
    stream_.next_in = reinterpret_cast<const Bytef*>(piece.data());
    stream_.avail_in = static_cast<uInt>(piece.size());
    do {
      extend(output, 16 * kKiB, [&](std::byte* target, size_t room) {
        stream_.next_out = reinterpret_cast<Bytef*>(target);
        stream_.avail_out = static_cast<uInt>(room);
        const int status = deflate(&stream_, place.last ? Z_FINISH : Z_NO_FLUSH);
        MR_ASSERT(status != Z_STREAM_ERROR);
        return room - stream_.avail_out;
      });
    } while (stream_.avail_out == 0);
  }

  z_stream stream_{};
};

/// A stream of one piece is a raw block. A longer one needs the Java library's framing.
class SnappyCompressor final : public Compressor {
  static constexpr std::string_view kFramingHeader{"\x82SNAPPY\0\0\0\0\1\0\0\0\1", 16};

  void add(Bytes piece, Place place, Output& output) override {
    const bool framed = !place.first || !place.last;
    if (framed && place.first) {
      const Bytes header = as_bytes(kFramingHeader);
      output.insert(output.end(), header.begin(), header.end());
    }
    const size_t length_bytes = framed ? sizeof(uint32_t) : 0;
    const size_t bound = length_bytes + snappy::MaxCompressedLength(piece.size());
    extend(output, bound, [&](std::byte* target, size_t /*room*/) {
      size_t length = 0;
      const std::string_view text = as_text(piece);
      snappy::RawCompress(text.data(), text.size(), reinterpret_cast<char*>(target + length_bytes),
                          &length);
      if (framed) {
        store_big_endian(target, static_cast<uint32_t>(length));
      }
      return length_bytes + length;
    });
  }
};

class Lz4Compressor final : public Compressor {
 public:
  Lz4Compressor() {
    const size_t status = LZ4F_createCompressionContext(&context_, LZ4F_VERSION);
    MR_ASSERT(!LZ4F_isError(status));
    preferences_.frameInfo.blockMode = LZ4F_blockIndependent;  // The Java client reads no other.
    preferences_.autoFlush = 1;
  }
  ~Lz4Compressor() override { LZ4F_freeCompressionContext(context_); }

 private:
  void add(Bytes piece, Place place, Output& output) override {
    if (place.first) {
      extend(output, LZ4F_HEADER_SIZE_MAX, [&](std::byte* target, size_t room) {
        return LZ4F_compressBegin(context_, target, room, &preferences_);
      });
    }
    const size_t bound = LZ4F_compressBound(piece.size(), &preferences_);
    extend(output, bound, [&](std::byte* target, size_t room) {
      return LZ4F_compressUpdate(context_, target, room, piece.data(), piece.size(), nullptr);
    });
    if (place.last) {
      extend(output, LZ4F_compressBound(0, &preferences_), [&](std::byte* target, size_t room) {
        return LZ4F_compressEnd(context_, target, room, nullptr);
      });
    }
  }

  LZ4F_cctx* context_ = nullptr;
  LZ4F_preferences_t preferences_{};
};

class ZstdCompressor final : public Compressor {
 public:
  ZstdCompressor() { MR_ASSERT(context_ != nullptr); }
  ~ZstdCompressor() override { ZSTD_freeCCtx(context_); }

 private:
  void add(Bytes piece, Place place, Output& output) override {
    if (place.first) {
      ZSTD_CCtx_reset(context_, ZSTD_reset_session_only);
    }
    ZSTD_inBuffer source{piece.data(), piece.size(), 0};
    size_t pending = 0;
    do {
      extend(output, ZSTD_compressBound(piece.size()), [&](std::byte* data, size_t room) {
        ZSTD_outBuffer target{data, room, 0};
        pending = ZSTD_compressStream2(context_, &target, &source,
                                       place.last ? ZSTD_e_end : ZSTD_e_flush);
        MR_ASSERT(!ZSTD_isError(pending));
        return target.pos;
      });
    } while (pending > 0);
  }

  ZSTD_CCtx* context_ = ZSTD_createCCtx();
};

}  // namespace

std::unique_ptr<Compressor> Compressor::create(Codec codec) {
  switch (codec) {
    case Codec::kNone:
      return std::make_unique<Copier>();
    case Codec::kGzip:
      return std::make_unique<GzipCompressor>();
    case Codec::kSnappy:
      return std::make_unique<SnappyCompressor>();
    case Codec::kLz4:
      return std::make_unique<Lz4Compressor>();
    default:
      MR_ASSERT(codec == Codec::kZstd);
      return std::make_unique<ZstdCompressor>();
  }
}

}  // namespace millrace
