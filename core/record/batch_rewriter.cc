#include "core/record/batch_rewriter.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "core/record/compressor.h"
#include "core/record/decompressor.h"
#include "core/record/record_fields.h"
#include "core/record/record_reader.h"

namespace millrace {
namespace {

// Work is counted rather than timed, which costs less and replays the same in a simulation.
constexpr size_t kTurnNanos = 100'000;
constexpr size_t kBatchNanos = 2'000;
constexpr size_t kRecordNanos = 100;

/// About how many bytes of records a codec gets through in one turn.
struct CodecPace {
  size_t inflate_bytes;
  size_t compress_bytes;
};

constexpr CodecPace pace_of(Codec codec) {
  constexpr std::array<CodecPace, kCodecCount> kPaces{{
      {512 * kKiB, 256 * kKiB},  // none
      {24 * kKiB, 3 * kKiB},     // gzip
      {128 * kKiB, 32 * kKiB},   // snappy
      {256 * kKiB, 48 * kKiB},   // lz4
      {96 * kKiB, 24 * kKiB},    // zstd
  }};
  return kPaces[static_cast<size_t>(codec)];
}

/// Builds a batch from some records of another. It never suspends; it takes a turn's worth at most
/// in one step, and adds what each step cost to a counter.
class BatchWriter {
 public:
  explicit BatchWriter(size_t& spent_nanos) : spent_nanos_(spent_nanos) {}

  void start(Bytes batch, const BatchEdit& edit) {
    constexpr size_t kKeptBytesMax = 2 * kMiB;
    if (output_.capacity() > kKeptBytesMax) {
      output_ = std::vector<std::byte>();
    }
    output_.assign(batch.begin(), batch.begin() + kBatchHeaderBytes);
    staged_.clear();
    prefix_ = rest_ = {};
    first_piece_ = true;
    count_ = 0;
    latest_ = kNoTimestamp;

    const BatchHeader header(batch);
    codec_ = edit.codec.value_or(header.codec());
    flags_ = header.attributes() & ~batch_attribute::kCodec;
    base_time_ = header.base_timestamp();
    if (edit.delete_horizon && !header.has_delete_horizon()) {
      flags_ |= batch_attribute::kDeleteHorizon;
      base_time_ = *edit.delete_horizon;
    }
  }

  /// Call step() while busy(). The entry's bytes must live until then.
  void add(const RecordReader::Entry& entry) {
    const int64_t time_delta = delta_from(base_time_.value, entry.record.timestamp.value);
    rest_ = entry.encoded_after_time;
    const int64_t length = 1 + varint_size(time_delta) + std::ssize(rest_);
    std::byte* end = write_varint(length, prefix_memory_.data());
    *end++ = std::byte{0};  // A record has no attributes yet.
    prefix_ = {prefix_memory_.data(), write_varint(time_delta, end)};
    latest_ = std::max(latest_, entry.record.timestamp);
    ++count_;
  }

  [[nodiscard]] bool busy() const { return !rest_.empty(); }
  [[nodiscard]] size_t size() const { return output_.size(); }

  void step() {
    const size_t piece_bytes = pace_of(codec_).compress_bytes;
    if (staged_.size() == piece_bytes) {
      compress_staged(false);
    }
    for (Bytes* source : {&prefix_, &rest_}) {
      const Bytes part = source->first(std::min(source->size(), piece_bytes - staged_.size()));
      staged_.insert(staged_.end(), part.begin(), part.end());
      *source = source->subspan(part.size());
    }
  }

  Bytes finish() {
    const auto put = [&](size_t field, auto value) { store_big_endian(&output_[field], value); };
    if (count_ > 0) {
      compress_staged(true);
      put(batch_field::kAttributes, static_cast<uint16_t>(flags_ | static_cast<uint16_t>(codec_)));
      put(batch_field::kBaseTimestamp, base_time_.value);
      put(batch_field::kMaxTimestamp, latest_.value);
    } else {
      put(batch_field::kAttributes,
          static_cast<uint16_t>(flags_ & ~batch_attribute::kDeleteHorizon));
      put(batch_field::kBaseTimestamp, kNoTimestamp.value);
    }
    put(batch_field::kLength, static_cast<int32_t>(output_.size() - batch_field::kLeaderEpoch));
    put(batch_field::kRecordCount, count_);
    put(batch_field::kCrc, batch_crc(output_));
    return output_;
  }

 private:
  void compress_staged(bool last) {
    std::unique_ptr<Compressor>& compressor = compressors_[static_cast<size_t>(codec_)];
    if (!compressor) {
      compressor = Compressor::create(codec_);
    }
    compressor->add(staged_, {.first = first_piece_, .last = last}, output_);
    spent_nanos_ += kBatchNanos + kTurnNanos * staged_.size() / pace_of(codec_).compress_bytes;
    first_piece_ = false;
    staged_.clear();
  }

  size_t& spent_nanos_;
  std::array<std::unique_ptr<Compressor>, kCodecCount> compressors_;
  std::vector<std::byte> output_;
  std::vector<std::byte> staged_;  ///< The next piece to compress.
  bool first_piece_ = true;

  // What is not staged yet of the newest record: its length and time, and the bytes that stay.
  std::array<std::byte, kVarintBytesMax + 1 + kVarlongBytesMax> prefix_memory_{};
  Bytes prefix_;
  Bytes rest_;

  Codec codec_ = Codec::kNone;
  uint16_t flags_ = 0;
  Timestamp base_time_;
  Timestamp latest_;
  int32_t count_ = 0;
};

Result<void> check_codec(Codec codec) {
  if (codec > Codec::kZstd) {
    return make_error(ErrorCode::kUnsupported, "the batch has the unknown codec {}",
                      static_cast<int>(codec));
  }
  return {};
}

Result<void> check_rewritten_size(size_t bytes, size_t bytes_max) {
  if (bytes > bytes_max) {
    return make_error(ErrorCode::kTooLarge, "the batch would grow beyond {} bytes", bytes_max);
  }
  return {};
}

}  // namespace

class BatchRewriter::State {
 public:
  using Filter = std::function<bool(const StoredRecord&)>;

  State(Scheduler& scheduler, BufferPool& buffers) : scheduler_(scheduler), buffers_(buffers) {}

  BatchWriter& writer() { return writer_; }

  /// Gives the writer the records for which `keep` holds.
  Task<Result<void>> filter(Bytes batch, const Filter& keep, size_t bytes_max) {
    const BatchHeader header(batch);
    MR_CO_TRY(check_codec(header.codec()));
    spent_nanos_ += kBatchNanos;
    plain_ = batch.subspan(kBatchHeaderBytes);
    Decompressor* decompressor = nullptr;
    if (header.codec() != Codec::kNone && !plain_.empty()) {
      decompressor = &start_decompressor(header.codec(), plain_);
    }
    Result<void> filtered = co_await filter_pieces(header, decompressor, keep, bytes_max);
    if (decompressor != nullptr) {
      decompressor->stop();
    }
    co_return filtered;
  }

 private:
  Decompressor& start_decompressor(Codec codec, Bytes input) {
    std::unique_ptr<Decompressor>& decompressor = decompressors_[static_cast<size_t>(codec)];
    if (!decompressor) {
      decompressor = Decompressor::create(codec, buffers_);
    }
    decompressor->start(input, INT32_MAX,
                        std::min(pace_of(codec).inflate_bytes, Decompressor::kPieceBytesMax));
    return *decompressor;
  }

  // Each round takes one short step, so that a single place can decide when to yield.
  Task<Result<void>> filter_pieces(BatchHeader header, Decompressor* decompressor,
                                   const Filter& keep, size_t bytes_max) {
    const size_t inflate_bytes = pace_of(header.codec()).inflate_bytes;
    RecordReader reader(header);
    Bytes piece;
    while (true) {
      if (spent_nanos_ >= kTurnNanos) {
        spent_nanos_ = 0;
        co_await scheduler_.yield();
      }
      if (writer_.busy()) {
        writer_.step();
        MR_CO_TRY(check_rewritten_size(writer_.size(), bytes_max));
      } else if (!piece.empty()) {
        const size_t before = piece.size();
        const Result<const RecordReader::Entry*> entry = reader.next(piece);
        MR_CO_TRY(entry);
        spent_nanos_ += kRecordNanos +
                        kTurnNanos * (before - piece.size()) / pace_of(Codec::kNone).inflate_bytes;
        if (*entry != nullptr && keep((*entry)->record)) {
          writer_.add(**entry);
        }
      } else {
        const Result<Bytes> next =
            decompressor != nullptr ? decompressor->next() : std::exchange(plain_, {});
        MR_CO_TRY(next);
        if (next->empty()) {
          co_return reader.finish();
        }
        piece = *next;
        spent_nanos_ += decompressor != nullptr ? kTurnNanos * piece.size() / inflate_bytes : 0;
      }
    }
  }

  Scheduler& scheduler_;
  BufferPool& buffers_;
  size_t spent_nanos_ = 0;  ///< Since the last yield.
  Bytes plain_;
  std::array<std::unique_ptr<Decompressor>, kCodecCount> decompressors_;
  BatchWriter writer_{spent_nanos_};
};

BatchRewriter::BatchRewriter(Scheduler& scheduler, BufferPool& buffers)
    : state_(std::make_unique<State>(scheduler, buffers)) {}

BatchRewriter::~BatchRewriter() = default;

Task<Result<void>> BatchRewriter::for_each(Bytes batch,
                                           const std::function<void(const StoredRecord&)>& visit) {
  const State::Filter keep_none = [&visit](const StoredRecord& record) {
    visit(record);
    return false;
  };
  state_->writer().start(batch, {});
  co_return co_await state_->filter(batch, keep_none, SIZE_MAX);
}

Task<Result<Bytes>> BatchRewriter::rewrite(Bytes batch, const BatchEdit& edit,
                                           const std::function<bool(const StoredRecord&)>& keep) {
  state_->writer().start(batch, edit);
  MR_CO_TRY(co_await state_->filter(batch, keep, edit.bytes_max));
  const Bytes rewritten = state_->writer().finish();
  MR_CO_TRY(check_rewritten_size(rewritten.size(), edit.bytes_max));
  co_return rewritten;
}

}  // namespace millrace
