#include "bench/load/produce_frame.h"

#include <algorithm>
#include <random>

#include "bench/load/connection.h"
#include "bench/load/sample_batch.h"

namespace millrace::bench {
namespace {

using protocol::ProduceRequest;

static_assert(!ProduceRequest::kApi.flexible(kVersion<ProduceRequest>),
              "the positions below need lengths of a fixed width");

/// After the frame's length, the request's key and its version.
constexpr size_t kCorrelationIdPosition = 8;
/// The partition's index and the batch's length come before each batch.
constexpr size_t kPartitionBeforeBatch = 8;
}  // namespace

ProduceFrame::ProduceFrame(const Workload& workload, const Options& options) {
  ProduceRequest request;
  request.acks = static_cast<int16_t>(workload.acks);
  request.timeout_ms = options.timeout_ms;
  auto& topic = request.topics.add();
  topic.name = options.topic;

  std::mt19937_64 random(options.seed);
  std::vector<std::vector<std::byte>> batches(options.batch_count);
  for (auto& batch : batches) {
    batch = random_batch(workload, options.timestamp, random);
    topic.partitions.add().records.external_bytes = batch.size();
  }
  protocol::Writer writer;
  protocol::write_request(writer, kVersion<ProduceRequest>, 0, kClientId, request);

  const Bytes fields = writer.bytes();
  auto copied = fields.begin();
  for (size_t batch = 0; batch < batches.size(); ++batch) {
    const auto gap = fields.begin() + static_cast<ptrdiff_t>(writer.gaps()[batch].position);
    bytes_.insert(bytes_.end(), std::exchange(copied, gap), gap);
    batch_starts_.push_back(bytes_.size());
    bytes_.insert(bytes_.end(), batches[batch].begin(), batches[batch].end());
  }
  MR_ASSERT(copied == fields.end());
}

void ProduceFrame::set_correlation_id(int32_t correlation_id) {
  store_big_endian(&bytes_[kCorrelationIdPosition], correlation_id);
}

void ProduceFrame::set_partition(size_t batch, PartitionIndex partition) {
  store_big_endian(&bytes_[batch_starts_[batch] - kPartitionBeforeBatch], partition.value);
}

void ProduceFrame::set_sent_at(Instant time) {
  for (const size_t start : batch_starts_) {
    const MutableBytes rest = MutableBytes(bytes_).subspan(start);
    stamp_sent_at(rest.first(BatchHeader(rest).size()), time);
  }
}

}  // namespace millrace::bench
