// The C functions that append.

#include "core/record/batch_builder.h"
#include "library/api/boundary.h"
#include "library/kept.h"

namespace millrace::library {
namespace {

/// More than a record's or a header's lengths and deltas can take.
constexpr size_t kFramingBytesMax = 32;

/// A thread keeps the memory of a batch up to this size for its next one.
constexpr size_t kKeptBatchBytesMax = 2 * kMiB;

struct Drafts {
  BatchBuilder batch;
  std::vector<BatchBuilder::Header> headers;
};

Error batch_too_large(size_t bytes_max) {
  return make_error(ErrorCode::kTooLarge,
                    "the batch has more than {} bytes, a quarter of its shard's memory; append "
                    "less at a time, or give the engine more memory",
                    bytes_max);
}

/// Makes a batch of a caller's records, looking at each size before the bytes.
class Draft {
 public:
  explicit Draft(size_t bytes_max) : bytes_max_(bytes_max) { drafts_->batch.clear(); }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (drafts_->batch.size() > kKeptBatchBytesMax) {
      *drafts_ = {};
    }
  }

  Result<void> add(const millrace_record& record) {
    bytes_ = drafts_->batch.size();
    const auto headers = array_of(record.headers, record.header_count, "a record's headers");
    MR_TRY(headers);
    drafts_->headers.clear();
    for (const millrace_header& header : *headers) {
      MR_TRY(require(header.key.data, "a header's key"));
      MR_TRY(admit(header.key, header.value));
      drafts_->headers.push_back({*field_of(header.key), field_of(header.value)});
    }
    MR_TRY(admit(record.key, record.value));
    drafts_->batch.add({.key = field_of(record.key),
                        .value = field_of(record.value),
                        .headers = drafts_->headers,
                        .timestamp = record.timestamp != 0 ? Timestamp{record.timestamp} : now()});
    return {};
  }

  Result<Bytes> finish(const millrace_append_options& options) {
    if (options.compression < 0 || options.compression > MILLRACE_ZSTD) {
      return make_error(ErrorCode::kInvalidArgument, "{} is not a compression",
                        options.compression);
    }
    if (const millrace_producer* const producer = options.producer) {
      if (producer->id < 0 || producer->sequence < 0 || producer->epoch < 0) {
        return Error{ErrorCode::kInvalidArgument,
                     "a producer's id, sequence and epoch are never negative"};
      }
      drafts_->batch.set_producer({producer->id}, producer->epoch, producer->sequence);
    }
    static_assert(static_cast<int>(Codec::kZstd) == MILLRACE_ZSTD);
    return drafts_->batch.finish(static_cast<Codec>(options.compression));
  }

 private:
  static BatchBuilder::Field field_of(millrace_bytes bytes) {
    if (bytes.data == nullptr) {
      return std::nullopt;
    }
    return std::string_view(static_cast<const char*>(bytes.data), bytes.size);
  }

  Result<void> admit(millrace_bytes key, millrace_bytes value) {
    for (const millrace_bytes field : {key, value}) {
      if (field.data == nullptr && field.size > 0) {
        return Error{ErrorCode::kInvalidArgument, "a key or a value has a size, but null for data"};
      }
      bytes_ += std::min(field.size, bytes_max_);
    }
    bytes_ += kFramingBytesMax;
    return bytes_ <= bytes_max_ ? Result<void>{} : batch_too_large(bytes_max_);
  }

  Timestamp now() {
    using namespace std::chrono;
    if (now_ == kNoTimestamp) {
      now_ = {duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count()};
    }
    return now_;
  }

  const Kept<Drafts> drafts_;
  const size_t bytes_max_;
  size_t bytes_ = 0;
  Timestamp now_ = kNoTimestamp;
};

/// Checks what both kinds of append have in common. `append` is given the options, the shard's
/// limit, and a function that hands a batch over.
template <class Append>
millrace_result drive_append(millrace_partition* partition, const millrace_append_options* options,
                             const millrace_then* then, const Append& append) {
  return drive(then, [&](const Caller& caller) -> Outcome {
    MR_TRY(check_open(partition));
    MR_TRY(partition->check_writable());
    const auto given = options_of(options);
    MR_TRY(given);
    if (given->acks != MILLRACE_ACKS_ALL && given->acks != MILLRACE_ACKS_LEADER) {
      return make_error(ErrorCode::kInvalidArgument, "{} is none of MILLRACE_ACKS_*", given->acks);
    }
    Outcome refusal;
    Desk* const desk = partition->desk(refusal);
    if (desk == nullptr) {
      return refusal;
    }
    const AppendTerms terms{
        .partition = partition->id,
        .acks = given->acks == MILLRACE_ACKS_ALL ? Acks::kAll : Acks::kLeader,
        .timeout_ms = given->timeout_ms != 0 ? given->timeout_ms : kDefaultTimeoutMs,
        .follows_closely = given->pipelined};
    Appender& appender = desk->appender();
    return append(*given, appender.batch_bytes_max(),
                  [&](Bytes batch) { return appender.accept(terms, batch, caller); });
  });
}

Task<Outcome> issue_producer_id(Home home) {
  const Result<ProducerId> id = co_await home.port.new_producer_id();
  MR_CO_TRY(id);
  Outcome outcome;
  outcome.number = id->value;
  co_return outcome;
}

}  // namespace

extern "C" {
#pragma GCC visibility push(default)

millrace_result millrace_append(millrace_partition* partition, const millrace_record* records,
                                size_t count, const millrace_append_options* options,
                                const millrace_then* then) {
  const auto append = [&](const millrace_append_options& given, size_t bytes_max,
                          const auto& hand_over) -> Outcome {
    if (records == nullptr || count == 0) {
      return Error{ErrorCode::kInvalidArgument, "an append needs at least one record"};
    }
    Draft draft(bytes_max);
    for (const millrace_record& record : std::span(records, count)) {
      MR_TRY(draft.add(record));
    }
    const Result<Bytes> batch = draft.finish(given);
    MR_TRY(batch);
    return hand_over(*batch);
  };
  return drive_append(partition, options, then, append);
}

millrace_result millrace_append_batch(millrace_partition* partition, millrace_bytes batch,
                                      const millrace_append_options* options,
                                      const millrace_then* then) {
  const auto append = [&](const millrace_append_options& given, size_t bytes_max,
                          const auto& hand_over) -> Outcome {
    MR_TRY(require(batch.data, "the batch"));
    if (given.producer != nullptr || given.compression != MILLRACE_UNCOMPRESSED) {
      return Error{ErrorCode::kInvalidArgument,
                   "a ready-made batch has its own producer and compression; leave them out"};
    }
    if (batch.size > bytes_max) {
      return batch_too_large(bytes_max);
    }
    return hand_over(Bytes(static_cast<const std::byte*>(batch.data), batch.size));
  };
  return drive_append(partition, options, then, append);
}

millrace_result millrace_new_producer(millrace_engine* engine, const millrace_then* then) {
  return drive(then, [&](const Caller& caller) -> Outcome {
    MR_TRY(check_open(engine));
    return hand_to(engine->node->desk({0}), caller,
                   [](Desk& desk) { return issue_producer_id(desk.home()); });
  });
}

#pragma GCC visibility pop
}  // extern "C"

}  // namespace millrace::library
