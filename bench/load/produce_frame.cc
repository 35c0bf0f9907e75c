#include "bench/load/produce_frame.h"

#include "bench/load/connection.h"

namespace millrace::bench {
namespace {

using protocol::ProduceRequest;

static_assert(!ProduceRequest::kApi.flexible(kVersion<ProduceRequest>),
              "the positions below need lengths of a fixed width");

/// After the frame's length, the request's key and its version.
constexpr size_t kCorrelationIdPosition = 8;

}  // namespace

// With no partitions, the request ends with their count.
ProduceFrame::ProduceFrame(std::string_view topic, Acks acks, int32_t timeout_ms) {
  ProduceRequest request;
  request.acks = static_cast<int16_t>(acks);
  request.timeout_ms = timeout_ms;
  request.topics.add().name = topic;
  protocol::Writer writer;
  protocol::write_request(writer, kVersion<ProduceRequest>, 0, kClientId, request);
  bytes_.assign(writer.bytes().begin(), writer.bytes().end());
  start_bytes_ = bytes_.size();
}

Bytes ProduceFrame::encode(int32_t correlation_id, std::span<Lot> lots, BatchMaker& maker) {
  constexpr size_t kField = sizeof(int32_t);
  const auto put = [&](size_t position, auto value) {
    store_big_endian(&bytes_[position], static_cast<int32_t>(value));
  };
  bytes_.resize(start_bytes_);
  for (Lot& lot : lots) {
    const size_t batch_start = bytes_.size() + (2 * kField);
    bytes_.resize(batch_start);
    maker.make(lot, bytes_);
    put(batch_start - (2 * kField), lot.partition.value);
    put(batch_start - kField, bytes_.size() - batch_start);
  }
  put(0, bytes_.size() - protocol::kLengthPrefixBytes);
  put(kCorrelationIdPosition, correlation_id);
  put(start_bytes_ - kField, lots.size());
  return bytes_;
}

}  // namespace millrace::bench
