#include "bench/load/consumer.h"

#include <algorithm>

#include "bench/load/sample_batch.h"

namespace millrace::bench {
namespace {

constexpr int32_t kWaitMaxMs = 100;
constexpr int32_t kFetchBytesMax = 50 * kMiB;

}  // namespace

Consumer::Consumer(const Clock& clock, std::unique_ptr<Connection> connection,
                   const Workload& workload, const Topic& topic,
                   std::span<const PartitionIndex> partitions, Tally& tally)
    : clock_(clock), connection_(std::move(connection)), workload_(workload), tally_(tally) {
  request_.max_wait_ms = kWaitMaxMs;
  request_.min_bytes = 1;
  request_.max_bytes = kFetchBytesMax;
  auto& wanted = request_.topics.add();
  wanted.name = topic.name;
  const size_t batch_bytes = workload.records_per_batch() * workload.record_bytes;
  for (const PartitionIndex partition : partitions) {
    Position& position = wanted.partitions.add();
    position.index = partition.value;
    position.offset = topic.first_offsets[partition.value].value;
    position.max_bytes = static_cast<int32_t>(std::max(kMiB, 2 * batch_bytes));
  }
}

Task<Result<void>> Consumer::run() {
  while (true) {
    // Only a fetch that is sent after the producers have finished can show the final end.
    const bool may_be_last = stopping_;
    MR_CO_TRY(co_await connection_->call(request_, reply_));
    const auto at_end = count_reply(clock_.now());
    MR_CO_TRY(at_end);
    if (may_be_last && *at_end) {
      co_return Result<void>{};
    }
  }
}

Result<bool> Consumer::count_reply(Instant now) {
  auto& positions = request_.topics[0].partitions;
  if (reply_.topics.size() != 1 || reply_.topics[0].partitions.size() != positions.size()) {
    return connection_->malformed("it does not answer for each partition that was fetched");
  }
  bool at_end = true;
  for (const auto& partition : reply_.topics[0].partitions) {
    if (partition.error != protocol::KafkaError::kNone) {
      return make_error(ErrorCode::kIo,
                        "the broker refused a fetch from partition {} with {}: see its log",
                        partition.index, protocol::error_name(partition.error));
    }
    Position* position = std::ranges::lower_bound(positions, partition.index, {}, &Position::index);
    if (position == positions.end() || position->index != partition.index) {
      return connection_->malformed("it names a partition that was not fetched");
    }
    MR_TRY(count_batches(partition.records.bytes, *position, now));
    at_end = at_end && position->offset >= partition.high_watermark;
  }
  return at_end;
}

Result<void> Consumer::count_batches(Bytes batches, Position& position, Instant now) {
  // The last batch may be cut short by the size limit.
  while (batches.size() >= kBatchHeaderBytes && BatchHeader(batches).size() <= batches.size()) {
    const BatchHeader header(batches);
    const size_t records = workload_.records_per_batch();
    if (header.size() < kBatchHeaderBytes || header.base_offset().value != position.offset ||
        static_cast<size_t>(header.record_count()) != records) {
      return make_error(ErrorCode::kCorrupt,
                        "offset {} of partition {} does not hold the batch that was sent: check "
                        "that nothing else writes to the topic or compacts it",
                        position.offset, position.index);
    }
    if (workload_.measures_end_to_end() && header.codec() == Codec::kNone) {
      tally_.add_timed(records, sent_at(batches.first(header.size())), now);
    } else {
      tally_.add(records, now);
    }
    position.offset += header.record_count();
    batches = batches.subspan(header.size());
  }
  return {};
}

}  // namespace millrace::bench
