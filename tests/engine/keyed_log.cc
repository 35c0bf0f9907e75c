#include "tests/engine/keyed_log.h"

#include <set>

#include "core/record/batch_builder.h"
#include "core/record/batch_rewriter.h"

namespace millrace {

std::string make_keyed_batch(const std::vector<KeyedRecord>& records, const BatchShape& shape) {
  BatchBuilder builder;
  for (const KeyedRecord& record : records) {
    builder.add({.key = record.key, .value = record.value, .timestamp = record.time});
  }
  if (shape.producer != kNoProducer) {
    builder.set_producer(shape.producer, shape.epoch, shape.sequence);
  }
  return std::string(as_text(builder.finish(shape.codec)));
}

Result<Offset> find_offset(TestNode& node, const TopicPointer& topic, OffsetQuery::Kind kind,
                           int32_t partition) {
  const auto found =
      node.run(0, node.front().port.find_offset(topic->partitions[partition], {kind}));
  MR_TRY(found);
  return found->offset;
}

Result<KeyedRecords> read_records(TestNode& node, const TopicPointer& topic,
                                  std::optional<Offset> from) {
  const Result<Offset> start = find_offset(node, topic, OffsetQuery::Kind::kStart);
  MR_TRY(start);
  Offset next = from.value_or(*start);
  KeyedRecords records;
  const auto copy = [](std::optional<Bytes> bytes) {
    return bytes ? std::optional(std::string(as_text(*bytes))) : std::nullopt;
  };
  const std::function<void(const StoredRecord&)> note = [&](const StoredRecord& record) {
    if (record.offset >= next) {
      records[record.offset.value] = {copy(record.key), copy(record.value), record.timestamp};
    }
  };

  BatchRewriter rewriter(node.front().shard.scheduler, node.front().shard.buffers);
  while (true) {
    const Fetched fetched = node.read({topic, 0, next, node.world.random().below(8 * kKiB)});
    if (fetched.error) {
      return *fetched.error;
    }
    if (next == fetched.high_watermark) {
      return records;
    }
    if (fetched.bytes.empty()) {
      return make_error(ErrorCode::kCorrupt, "a consumer is stuck at offset {}", next.value);
    }
    for (const std::string& batch : split_batches(fetched.bytes)) {
      const BatchHeader header(as_bytes(batch));
      if (header.crc() != batch_crc(as_bytes(batch)) || header.last_offset() < next) {
        return make_error(ErrorCode::kCorrupt, "a read of {} gave a wrong batch", next.value);
      }
      MR_TRY(node.run(0, rewriter.for_each(as_bytes(batch), note)));
      next = header.last_offset() + 1;
    }
  }
}

Result<void> check_remains(const KeyedRecords& sent, const KeyedRecords& found, Offset start,
                           bool compacted) {
  for (const auto& [offset, record] : found) {
    if (!sent.contains(offset) || sent.at(offset) != record) {
      return make_error(ErrorCode::kCorrupt, "the record at {} is not the one sent", offset);
    }
  }
  std::set<std::optional<std::string>> superseded;
  std::set<std::optional<std::string>> forgotten;
  for (auto entry = sent.rbegin(); entry != sent.rend() && entry->first >= start.value; ++entry) {
    const auto& [offset, record] = *entry;
    const bool is_latest = superseded.insert(record.key).second;
    if (found.contains(offset) && record.value && forgotten.contains(record.key)) {
      return make_error(ErrorCode::kCorrupt, "the deleted record at {} is back", offset);
    }
    if (!found.contains(offset) && (!compacted || (is_latest && record.value))) {
      return make_error(ErrorCode::kCorrupt, "the record at {} is lost", offset);
    }
    if (!found.contains(offset) && is_latest) {
      forgotten.insert(record.key);
    }
  }
  return {};
}

}  // namespace millrace
