#pragma once

#include <memory>

#include "core/base/bytes.h"
#include "core/base/result.h"
#include "core/buffer/buffer_pool.h"
#include "core/record/batch_header.h"

namespace millrace {

/// Inflates the records of one batch after another, a piece at a time. It keeps the codec's
/// context between batches, and no buffer.
class Decompressor {
 public:
  static constexpr size_t kPieceBytesMax = 64 * kKiB;

  /// `codec` is one of the four that compress.
  static std::unique_ptr<Decompressor> create(Codec codec, BufferPool& buffers);

  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  /// `input` must live until stop(). Smaller pieces make each step shorter, as far as the blocks of
  /// the stream allow.
  void start(Bytes input, size_t output_bytes_max, size_t piece_bytes_max = kPieceBytesMax);

  /// The next piece, which is good until the next call. Empty at the end.
  ///
  /// Errors: kInvalidRecord for bytes that are damaged, or that some consumers could not read;
  /// kTooLarge beyond `output_bytes_max`.
  Result<Bytes> next();

  void stop();

 protected:
  Decompressor(Codec codec, BufferPool& buffers) : codec_(codec), buffers_(buffers) {}

  /// Makes the context ready for a new stream, whatever became of the last one.
  virtual void reset() = 0;

  /// Takes from `input`, and yields what that gave, which may be nothing yet.
  virtual Result<Bytes> inflate(Bytes& input) = 0;

  /// Whether the stream may end here.
  [[nodiscard]] virtual bool complete() const = 0;

  /// Memory to inflate into, if the limit allows `bytes` more.
  Result<MutableBytes> room_for(size_t bytes);
  MutableBytes window();
  [[nodiscard]] Error damaged(std::string_view cause) const;

 private:
  [[nodiscard]] Error too_large() const;

  Codec codec_;
  BufferPool& buffers_;
  Buffer memory_;
  Bytes input_;
  Bytes output_;  ///< Inflated, and not handed out yet.
  size_t output_bytes_ = 0;
  size_t output_bytes_max_ = 0;
  size_t piece_bytes_max_ = kPieceBytesMax;
};

}  // namespace millrace
