#include "tests/fuzz/message_codecs.h"

#include "broker/protocol/frames.h"

namespace millrace::fuzz {
namespace {

ExactBytes frame_in(const protocol::Writer& writer) {
  const Bytes frame = writer.bytes().subspan(protocol::kLengthPrefixBytes);
  MR_ASSERT(load_big_endian<uint32_t>(writer.bytes().data()) == frame.size());
  return exact_copy(frame);
}

// The messages are reused, as the broker's are, so a field that a read leaves as it was would
// point into a frame that has been freed.

template <class Request>
std::optional<ExactBytes> recode_request(MutableBytes frame, int16_t version) {
  static Request request;
  protocol::Reader reader(frame);
  const auto header = protocol::read_request_header(reader);
  if (!header || !protocol::read_request(reader, version, request)) {
    return std::nullopt;
  }
  protocol::Writer writer;
  protocol::write_request(writer, version, header->correlation_id, header->client_id.value_or(""),
                          request);
  return frame_in(writer);
}

template <class Response>
std::optional<ExactBytes> recode_response(MutableBytes frame, int16_t version) {
  static Response response;
  const Result<int32_t> correlation_id = protocol::read_response(frame, version, response);
  if (!correlation_id) {
    return std::nullopt;
  }
  protocol::Writer writer;
  protocol::write_response(writer, version, *correlation_id, response);
  return frame_in(writer);
}

template <class... Requests>
struct CodecTable {
  static constexpr MessageCodec kAll[] = {
      {Requests::kApi, recode_request<Requests>, recode_response<typename Requests::Response>}...};
};

}  // namespace

const MessageCodec* find_message_codec(int16_t api_key) {
  for (const MessageCodec& codec : protocol::AllRequests<CodecTable>::kAll) {
    if (codec.api.key == api_key) {
      return &codec;
    }
  }
  return nullptr;
}

}  // namespace millrace::fuzz
