// One record batch through all that reads one, or a segment of several through the scanner.

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/record/batch_checker.h"
#include "core/record/batch_rewriter.h"
#include "core/record/compressor.h"
#include "core/record/decompressor.h"
#include "core/record/record_reader.h"
#include "core/record/record_walker.h"
#include "storage/segment/batch_scanner.h"
#include "storage/segment/index_audit.h"
#include "storage/segment/segment_name.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/targets.h"

namespace millrace::fuzz {
namespace {

// The flags of the first byte.
constexpr uint8_t kAsSegment = 1;
constexpr uint8_t kUnmended = 2;
constexpr uint8_t kToCompress = 4;  ///< The records are plain, whatever codec the header names.
constexpr uint8_t kKeysRequired = 8;
constexpr uint8_t kWithHorizon = 16;

constexpr size_t kInflatedBytesMax = 128 * kKiB;

/// A StoredRecord that owns its bytes.
struct SeenRecord {
  explicit SeenRecord(const StoredRecord& record) : place{record.offset, record.timestamp} {
    const auto add = [this](std::optional<Bytes> field) {
      append_big_endian(fields, field ? std::ssize(*field) : -1);
      fields += as_text(field.value_or(Bytes{}));
    };
    add(record.key);
    add(record.value);
    record.for_each_header([&](Bytes key, std::optional<Bytes> value) {
      MR_ASSERT(lies_within(key, record.headers));
      MR_ASSERT(lies_within(value.value_or(Bytes{}), record.headers));
      add(key);
      add(value);
    });
  }

  friend bool operator==(const SeenRecord&, const SeenRecord&) = default;

  TimedOffset place;
  std::string fields;
};

/// None if they are malformed.
using SeenRecords = std::optional<std::vector<SeenRecord>>;

/// Kept from one input to the next, as a shard keeps them.
struct BatchTools {
  sim::SimRuntime& runtime = shared_simulation().runtime;
  BatchChecker checker{runtime.shard().scheduler, runtime.shard().buffers};
  BatchRewriter rewriter{runtime.shard().scheduler, runtime.shard().buffers};
  std::array<std::unique_ptr<Decompressor>, kCodecCount> decompressors;
};

BatchTools& batch_tools() {
  static BatchTools tools;
  return tools;
}

Result<ExactBytes> plain_records(Bytes batch, size_t piece_bytes) {
  const Codec codec = BatchHeader(batch).codec();
  const Bytes stored = batch.subspan(kBatchHeaderBytes);
  if (codec == Codec::kNone || stored.empty()) {
    return exact_copy(stored);
  }
  auto& decompressor = batch_tools().decompressors[static_cast<size_t>(codec)];
  if (!decompressor) {
    decompressor = Decompressor::create(codec, batch_tools().runtime.shard().buffers);
  }
  std::string plain;
  decompressor->start(stored, kInflatedBytesMax, piece_bytes);
  Result<Bytes> piece = decompressor->next();
  for (; piece && !piece->empty(); piece = decompressor->next()) {
    plain += as_text(*piece);
    MR_ASSERT(piece->size() <= piece_bytes && plain.size() <= kInflatedBytesMax);
  }
  decompressor->stop();
  MR_TRY(piece);
  return exact_copy(as_bytes(plain));
}

std::optional<RecordSummary> walk_records(BatchHeader header, Bytes plain, size_t piece_bytes) {
  RecordWalker walker(header.base_timestamp(), {.timestamp = header.max_timestamp()});
  for (Input pieces(plain); !pieces.empty();) {
    if (!walker.feed(exact_copy(pieces.take(piece_bytes)))) {
      return std::nullopt;
    }
  }
  return walker.finish() ? std::optional(walker.summary()) : std::nullopt;
}

SeenRecords read_records(BatchHeader header, Bytes plain, size_t piece_bytes) {
  RecordReader reader(header);
  std::vector<SeenRecord> records;
  for (Input pieces(plain); !pieces.empty();) {
    const ExactBytes copy = exact_copy(pieces.take(piece_bytes));
    for (Bytes piece = copy; !piece.empty();) {
      const Result<const RecordReader::Entry*> entry = reader.next(piece);
      if (!entry) {
        return std::nullopt;
      }
      if (*entry != nullptr) {
        records.emplace_back((*entry)->record);
      }
    }
  }
  return reader.finish() ? SeenRecords(std::move(records)) : std::nullopt;
}

/// It makes no difference where the bytes are cut, and the walker takes all that the reader does.
SeenRecords check_cuts(BatchHeader header, Bytes plain, size_t piece_bytes) {
  const auto whole = walk_records(header, plain, SIZE_MAX);
  const auto cut = walk_records(header, plain, piece_bytes);
  MR_ASSERT(whole.has_value() == cut.has_value());
  MR_ASSERT(!whole || (whole->count == cut->count && whole->consecutive == cut->consecutive &&
                       whole->earliest == cut->earliest && whole->latest == cut->latest &&
                       whole->match == cut->match));
  SeenRecords records = read_records(header, plain, SIZE_MAX);
  MR_ASSERT(records == read_records(header, plain, piece_bytes));
  MR_ASSERT(!records || (whole && whole->count == std::ssize(*records)));
  return records;
}

SeenRecords visit_records(Bytes batch) {
  std::vector<SeenRecord> records;
  const std::function<void(const StoredRecord&)> visit = [&](const StoredRecord& record) {
    records.emplace_back(record);
  };
  BatchTools& tools = batch_tools();
  const Result<void> visited = tools.runtime.block_on(tools.rewriter.for_each(batch, visit));
  return visited ? SeenRecords(std::move(records)) : std::nullopt;
}

/// The result holds just the records whose offsets are not among the bits of `dropped`.
void check_rewrite(Bytes batch, std::vector<SeenRecord> records, const BatchEdit& edit,
                   uint8_t dropped) {
  const auto drops = [dropped](Offset offset) { return (dropped >> (offset.value & 7) & 1) != 0; };
  const std::function<bool(const StoredRecord&)> keep = [&](const StoredRecord& record) {
    return !drops(record.offset);
  };
  BatchTools& tools = batch_tools();
  const ExactBytes result =
      exact_copy(tools.runtime.block_on(tools.rewriter.rewrite(batch, edit, keep)).value());
  const BatchHeader header(result);
  MR_ASSERT(header.size() == result.size() && header.crc() == batch_crc(result));
  MR_ASSERT(header.last_offset() == BatchHeader(batch).last_offset());

  std::erase_if(records, [&](const SeenRecord& record) { return drops(record.place.offset); });
  if (header.has_log_append_time()) {
    for (SeenRecord& record : records) {
      record.place.timestamp = std::max(record.place.timestamp, kNoTimestamp);
    }
  }
  MR_ASSERT(visit_records(result) == records);
}

void check_search(Bytes batch, const SeenRecords& records) {
  const BatchHeader header(batch);
  // The scanner lets no other batch into a log.
  if (header.magic() != kBatchMagic || header.last_offset_delta() < 0 ||
      header.base_offset() < Offset{0} ||
      header.base_offset().value >= INT64_MAX - header.last_offset_delta()) {
    return;
  }
  const Timestamp time = std::max(header.max_timestamp(), Timestamp{0});
  BatchTools& tools = batch_tools();
  const auto found = tools.runtime.block_on(tools.checker.find_time(batch, time));
  MR_ASSERT(!found || found->offset == kNoOffset ||
            (found->offset >= header.base_offset() && found->offset <= header.last_offset()));
  if (records) {
    const auto first = std::ranges::find_if(
        *records, [&](const SeenRecord& record) { return record.place.timestamp >= time; });
    MR_ASSERT(found == (first == records->end() ? TimedOffset{} : first->place));
  }
}

bool is_accepted(MutableBytes batch, uint8_t flags) {
  const BatchRules rules{.bytes_max = kMiB,
                         .decompressed_bytes_max = kInflatedBytesMax,
                         .time_before_max_ms = INT64_MAX / 2,
                         .time_after_max_ms = INT64_MAX / 2,
                         .keys_required = (flags & kKeysRequired) != 0};
  BatchTools& tools = batch_tools();
  return tools.runtime.block_on(tools.checker.check(batch, rules, Timestamp{1000})).has_value();
}

ExactBytes make_batch(Bytes bytes, uint8_t flags) {
  ExactBytes batch = exact_copy(bytes);
  if ((flags & kToCompress) != 0 && bytes.size() > kBatchHeaderBytes &&
      BatchHeader(bytes).codec() <= Codec::kZstd) {
    batch.resize(kBatchHeaderBytes);
    Compressor::create(BatchHeader(bytes).codec())->add(bytes.subspan(batch.size()), {}, batch);
    batch.shrink_to_fit();
  }
  if ((flags & kUnmended) == 0) {
    mend_batch(batch);
  }
  return batch;
}

void check_batch(Input input, uint8_t flags) {
  const size_t piece_bytes = input.byte() + 1;
  const uint8_t dropped = input.byte();
  const BatchEdit edit{
      .codec = static_cast<Codec>(input.byte() % kCodecCount),
      .delete_horizon = (flags & kWithHorizon) != 0 ? std::optional(Timestamp{7}) : std::nullopt};
  ExactBytes batch = make_batch(input.rest(), flags);
  const bool accepted = is_accepted(batch, flags);
  if (batch.size() < kBatchHeaderBytes || BatchHeader(batch).size() != batch.size() ||
      BatchHeader(batch).crc() != batch_crc(batch) || BatchHeader(batch).codec() > Codec::kZstd) {
    MR_ASSERT(!accepted);
    return;
  }

  const Result<ExactBytes> plain = plain_records(batch, piece_bytes * 64);
  if (plain.failed_with(ErrorCode::kTooLarge)) {
    MR_ASSERT(!accepted);
    return;  // The readers of stored batches would inflate up to 2 GiB of it.
  }
  // A long run of tiny pieces shows nothing that a short one does not.
  const SeenRecords records =
      plain ? check_cuts(BatchHeader(batch), *plain, piece_bytes + plain->size() / 256)
            : std::nullopt;
  MR_ASSERT(records || !accepted);
  MR_ASSERT(visit_records(batch) == records);
  check_search(batch, records);
  if (records) {
    check_rewrite(batch, *records, edit, dropped);
  }
}

Task<> scan_segment(ShardContext& shard, std::string path, Bytes file, BatchOrder order,
                    IndexAudit& audit) {
  const OpenOptions options;
  auto reader = co_await ForwardReader::open(shard, path, options);
  BatchScanner scanner(reader.value(), {}, std::move(order));
  while (true) {
    const ScanPoint before = scanner.end();
    const Result<bool> found = co_await scanner.next();
    if (!found.value()) {
      break;
    }
    const Result<Bytes> batch = co_await scanner.bytes();
    MR_ASSERT(scanner.position() == before.position && scanner.end().position <= file.size());
    MR_ASSERT(as_text(batch.value()) == as_text(file.subspan(before.position, batch->size())));
    MR_ASSERT(scanner.batch().crc() == batch_crc(*batch));
    MR_ASSERT(scanner.end().offset > before.offset && scanner.end().epoch >= before.epoch);
    audit.add(scanner.batch(), scanner.position());
  }
  MR_ASSERT(scanner.fault().empty() == (scanner.end().position == file.size()));
}

/// The pieces are the two indexes, and then the batches.
void check_segment(Input input, uint8_t flags) {
  const BatchOrder order{.gaps_end = {input.number<int64_t>()}};
  const std::string offsets(as_text(input.piece()));
  const std::string times(as_text(input.piece()));
  std::string file;
  while (!input.empty()) {
    file += as_text(make_batch(input.piece(), flags & kUnmended));
  }
  sim::Simulation& node = shared_simulation();
  node.files.put("/segment", file);
  IndexAudit audit({}, offsets, times, order.gaps_end);
  node.runtime.block_on(
      scan_segment(node.runtime.shard(), "/segment", as_bytes(file), order, audit));

  const size_t offset_bytes = audit.matched_bytes(kOffsetIndexSuffix);
  const size_t time_bytes = audit.matched_bytes(kTimeIndexSuffix);
  MR_ASSERT(offset_bytes <= offsets.size() && time_bytes <= times.size());
  MR_ASSERT(audit.finish(false).empty() ==
            (offset_bytes == offsets.size() && time_bytes == times.size()));
}

}  // namespace

void fuzz_batches(Bytes bytes) {
  Input input(bytes);
  const uint8_t flags = input.byte();
  if ((flags & kAsSegment) != 0) {
    check_segment(input, flags);
  } else {
    check_batch(input, flags);
  }
}

}  // namespace millrace::fuzz
