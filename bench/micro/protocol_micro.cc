#include <benchmark/benchmark.h>

#include <vector>

#include "broker/protocol/frames.h"

namespace millrace::protocol {
namespace {

constexpr int16_t kProduceVersion = ProduceRequest::kApi.max_version;

std::vector<std::byte> produce_frame(int64_t partitions) {
  std::vector<std::byte> batch(kKiB);  // The codec does not look inside.
  ProduceRequest request;
  auto& topic = request.topics.add();
  topic.name = "events";
  for (int32_t index = 0; index < partitions; ++index) {
    topic.partitions.add() = {.index = index, .records = {.bytes = batch}};
  }
  Writer writer;
  write_request(writer, kProduceVersion, 1, "micro", request);
  const Bytes frame = writer.bytes().subspan(kLengthPrefixBytes);
  return {frame.begin(), frame.end()};
}

void decode_produce(benchmark::State& state) {
  std::vector<std::byte> frame = produce_frame(state.range(0));
  ProduceRequest request;  // Reused, as a connection's is.
  while (state.KeepRunning()) {
    Reader reader(frame);
    const Result<RequestHeader> header = read_request_header(reader);
    const Result<void> decoded = read_request(reader, header->version, request);
    MR_ASSERT(decoded);
  }
  state.SetItemsProcessed(state.iterations() * state.range(0));
}
BENCHMARK(decode_produce)->ArgName("partitions")->Arg(1)->Arg(100);

void encode_produce_reply(benchmark::State& state) {
  ProduceResponse response;
  auto& topic = response.topics.add();
  topic.name = "events";
  for (int32_t index = 0; index < state.range(0); ++index) {
    topic.partitions.add() = {.index = index, .base_offset = 1'000'000, .log_start_offset = 0};
  }
  Writer writer;
  while (state.KeepRunning()) {
    writer.clear();
    write_response(writer, kProduceVersion, 1, response);
    benchmark::DoNotOptimize(writer.bytes().data());
  }
  state.SetItemsProcessed(state.iterations() * state.range(0));
}
BENCHMARK(encode_produce_reply)->ArgName("partitions")->Arg(1)->Arg(100);

}  // namespace
}  // namespace millrace::protocol
