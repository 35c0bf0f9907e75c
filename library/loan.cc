#include "library/loan.h"

#include <array>

#include "core/buffer/buffer_pool.h"
#include "core/record/decompressor.h"
#include "core/record/record_reader.h"
#include "library/kept.h"

namespace millrace::library {
namespace {

/// What a thread keeps from one loan to the next.
struct Workbench {
  BufferPool buffers{SIZE_MAX};
  std::array<std::unique_ptr<Decompressor>, kCodecCount> decompressors;
  std::vector<millrace_header> headers;
};

millrace_bytes public_bytes(std::optional<Bytes> field) {
  return field ? millrace_bytes{field->data(), field->size()} : millrace_bytes{};
}

/// Cuts chunks into batches. It copies only one that lies in several.
class BatchCutter {
 public:
  explicit BatchCutter(std::span<const millrace_bytes> chunks) : chunks_(chunks) {
    for (const millrace_bytes& chunk : chunks) {
      left_ += chunk.size;
    }
  }

  [[nodiscard]] bool done() const { return left_ == 0; }

  /// Good until the next call. Empty if the bytes do not form a batch.
  Bytes next() {
    refill();
    if (rest_.size() >= kBatchHeaderBytes && is_possible(BatchHeader(rest_).size(), rest_.size())) {
      return take(BatchHeader(rest_).size());
    }
    const size_t available = left_;
    joined_.clear();
    join(std::min(kBatchHeaderBytes, available));
    if (available < kBatchHeaderBytes || !is_possible(BatchHeader(joined_).size(), available)) {
      return {};
    }
    join(BatchHeader(joined_).size());
    return joined_;
  }

 private:
  static bool is_possible(size_t size, size_t available) {
    return size >= kBatchHeaderBytes && size <= available;
  }

  void refill() {
    for (; rest_.empty(); chunks_ = chunks_.subspan(1)) {
      rest_ = {static_cast<const std::byte*>(chunks_.front().data), chunks_.front().size};
    }
  }

  Bytes take(size_t size) {
    left_ -= size;
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  void join(size_t size) {
    while (joined_.size() < size) {
      refill();
      const Bytes part = take(std::min(size - joined_.size(), rest_.size()));
      joined_.insert(joined_.end(), part.begin(), part.end());
    }
  }

  std::span<const millrace_bytes> chunks_;
  Bytes rest_;
  size_t left_ = 0;
  std::vector<std::byte> joined_;
};

class RecordWalk {
 public:
  RecordWalk(const millrace_loan& loan, RecordVisitor visit, void* context, Workbench& workbench)
      : loan_(loan), visit_(visit), context_(context), workbench_(workbench), next_(loan.from) {}

  [[nodiscard]] Offset next() const { return next_; }

  Result<void> run() {
    for (BatchCutter cutter(loan_.chunks); !cutter.done() && !stopped_;) {
      const Bytes batch = cutter.next();
      if (batch.empty() || BatchHeader(batch).crc() != batch_crc(batch) ||
          static_cast<size_t>(BatchHeader(batch).codec()) >= kCodecCount) {
        return make_error(ErrorCode::kCorrupt,
                          "the batch at offset {} is damaged; run millrace inspect --verify",
                          next_.value);
      }
      if (!BatchHeader(batch).is_control()) {
        MR_TRY(walk(batch));
      }
    }
    next_ = stopped_ ? next_ : loan_.next;
    return {};
  }

 private:
  Result<void> walk(Bytes batch) {
    const BatchHeader header(batch);
    const Bytes records = batch.subspan(kBatchHeaderBytes);
    RecordReader reader(header);
    if (header.codec() == Codec::kNone || records.empty()) {
      MR_TRY(feed(reader, records));
    } else {
      auto& decompressor = workbench_.decompressors[static_cast<size_t>(header.codec())];
      if (!decompressor) {
        decompressor = Decompressor::create(header.codec(), workbench_.buffers);
      }
      decompressor->start(records, INT32_MAX);
      const Result<void> inflated = inflate(reader, *decompressor);
      decompressor->stop();
      MR_TRY(inflated);
    }
    return stopped_ ? Result<void>{} : reader.finish();
  }

  Result<void> inflate(RecordReader& reader, Decompressor& decompressor) {
    while (!stopped_) {
      const Result<Bytes> piece = decompressor.next();
      MR_TRY(piece);
      if (piece->empty()) {
        break;
      }
      MR_TRY(feed(reader, *piece));
    }
    return {};
  }

  Result<void> feed(RecordReader& reader, Bytes piece) {
    while (!piece.empty() && !stopped_) {
      const auto entry = reader.next(piece);
      MR_TRY(entry);
      if (*entry != nullptr) {
        offer((*entry)->record);
      }
    }
    return {};
  }

  void offer(const StoredRecord& record) {
    if (record.offset < loan_.from || record.offset >= loan_.next) {
      return;
    }
    std::vector<millrace_header>& headers = workbench_.headers;
    headers.clear();
    record.for_each_header([&headers](Bytes key, std::optional<Bytes> value) {
      headers.push_back({public_bytes(key), public_bytes(value)});
    });
    const millrace_record shown{.key = public_bytes(record.key),
                                .value = public_bytes(record.value),
                                .headers = headers.data(),
                                .header_count = headers.size(),
                                .timestamp = record.timestamp.value,
                                .offset = record.offset.value};
    next_ = record.offset + 1;
    stopped_ = !visit_(context_, &shown);
  }

  const millrace_loan& loan_;
  const RecordVisitor visit_;
  void* const context_;
  Workbench& workbench_;
  Offset next_;
  bool stopped_ = false;
};

}  // namespace

Outcome visit_records(const millrace_loan& loan, RecordVisitor visit, void* context) {
  if (loan.chunks.empty()) {
    return {MILLRACE_INVALID_ARGUMENT, "the loan is only for sending; read without for_sending"};
  }
  const Kept<Workbench> workbench;
  RecordWalk walk(loan, visit, context, *workbench);
  const Result<void> walked = walk.run();
  Outcome outcome = walked ? Outcome() : Outcome(MILLRACE_CORRUPT, walked.error().message);
  outcome.next = walk.next().value;
  return outcome;
}

}  // namespace millrace::library
