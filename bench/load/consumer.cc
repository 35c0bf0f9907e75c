#include "bench/load/consumer.h"

#include <algorithm>

#include "core/io/interruption.h"

namespace millrace::bench {
namespace {

constexpr int32_t kWaitMaxMs = 100;
constexpr int32_t kFetchBytesMax = 50 * kMiB;
constexpr int64_t kEarliestTimestamp = -2;

Error refused_read(int32_t partition, protocol::KafkaError error) {
  return make_error(ErrorCode::kIo,
                    "the broker refused a fetch from partition {} with {}: see its log", partition,
                    protocol::error_name(error));
}

}  // namespace

Consumer::Consumer(Dialer& dialer, std::unique_ptr<Connection> connection, const Stage& stage,
                   std::span<const PartitionIndex> partitions, Logbook& logbook)
    : clock_(dialer.shard().clock),
      patience_(dialer.timeout()),
      connection_(std::move(connection)),
      stage_(stage),
      logbook_(logbook) {
  request_.max_wait_ms = kWaitMaxMs;
  request_.min_bytes = 1;
  request_.max_bytes = kFetchBytesMax;
  request_.topics.add().name = stage.topic.name;
  for (const PartitionIndex partition : partitions) {
    readings_.push_back(logbook.reading_of(partition));
  }
}

Task<Result<void>> Consumer::run() {
  Instant progressed_at = clock_.now();
  while (!stopping_ && !(finishing_ && interrupted()) && prepare_request()) {
    // Only a fetch that is sent after the producers have finished can show the final end.
    const bool may_be_last = finishing_;
    MR_CO_TRY(co_await connection_->call(request_, reply_));
    const Instant now = clock_.now();
    const auto at_end = count_reply(now);
    MR_CO_TRY(at_end);
    // With acks=1, acknowledged records lie beyond the end until the followers have them.
    progressed_at = *at_end && !stage_.is_timed() ? progressed_at : now;
    if (!out_of_range_.empty()) {
      MR_CO_TRY(co_await skip_deleted());
    } else if ((may_be_last && *at_end) || now - progressed_at > patience_) {
      break;
    }
  }
  co_return Result<void>{};
}

// A reply that reaches its size limit leaves out the last partitions, so they take turns at that.
bool Consumer::prepare_request() {
  const size_t batch_bytes = stage_.workload.batch_wire_bytes_max();
  auto& wanted = request_.topics[0].partitions;
  wanted.clear();
  for (size_t count = 0; count < readings_.size(); ++count) {
    const Reading& reading = readings_[(first_to_ask_ + count) % readings_.size()];
    if (!reading.is_done()) {
      auto& position = wanted.add();
      position.index = reading.partition.value;
      position.offset = reading.next.value;
      position.max_bytes = static_cast<int32_t>(std::max(kMiB, 2 * batch_bytes));
    }
  }
  first_to_ask_ += kFetchBytesMax / kMiB;
  return !wanted.empty();
}

Result<bool> Consumer::count_reply(Instant now) {
  if (reply_.topics.size() != 1 ||
      reply_.topics[0].partitions.size() != request_.topics[0].partitions.size()) {
    return connection_->malformed("it does not answer for each partition that was fetched");
  }
  bool at_end = true;
  for (const auto& partition : reply_.topics[0].partitions) {
    const Result<Reading*> reading = reading_of(partition.index);
    MR_TRY(reading);
    if (partition.error == protocol::KafkaError::kOffsetOutOfRange) {
      out_of_range_.push_back(partition.index);
    } else if (partition.error != protocol::KafkaError::kNone) {
      return refused_read(partition.index, partition.error);
    }
    MR_TRY(logbook_.note_batches(partition.records.bytes, **reading, now));
    at_end = at_end && (*reading)->next.value >= partition.high_watermark &&
             (stage_.is_timed() || partition.records.bytes.empty());
  }
  return at_end;
}

Result<Reading*> Consumer::reading_of(int32_t partition) {
  const auto found =
      std::ranges::lower_bound(readings_, PartitionIndex{partition}, {}, &Reading::partition);
  if (found == readings_.end() || found->partition.value != partition) {
    return connection_->malformed("it names a partition that was not fetched");
  }
  return &*found;
}

Task<Result<void>> Consumer::skip_deleted() {
  protocol::ListOffsetsRequest request;
  auto& topic = request.topics.add();
  topic.name = stage_.topic.name;
  for (const int32_t partition : std::exchange(out_of_range_, {})) {
    auto& wanted = topic.partitions.add();
    wanted.index = partition;
    wanted.timestamp = kEarliestTimestamp;
  }
  protocol::ListOffsetsResponse reply;
  MR_CO_TRY(co_await connection_->call(request, reply));
  for (const auto& answered : reply.topics) {
    for (const auto& start : answered.partitions) {
      const Result<Reading*> reading = reading_of(start.index);
      MR_CO_TRY(reading);
      if (start.offset <= (*reading)->next.value) {
        co_return refused_read(start.index, protocol::KafkaError::kOffsetOutOfRange);
      }
      logbook_.note_deleted(**reading, {start.offset});
    }
  }
  co_return Result<void>{};
}

}  // namespace millrace::bench
