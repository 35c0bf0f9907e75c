#pragma once

// Whole requests and responses. What is written starts with the four-byte length; what is read is
// the frame after it. Bytes left over after a message are ignored, since some clients send them.

#include <concepts>
#include <cstdint>
#include <string_view>

#include "broker/protocol/messages.h"
#include "broker/protocol/reader.h"
#include "broker/protocol/writer.h"
#include "core/base/result.h"

namespace millrace::protocol {

constexpr size_t kLengthPrefixBytes = sizeof(int32_t);

/// The part of the header that is the same in every request.
struct RequestHeader {
  int16_t api_key = 0;
  int16_t version = 0;
  int32_t correlation_id = 0;
  NullableString client_id;
};

Result<RequestHeader> read_request_header(Reader& reader);

/// Reads the rest of a request, after read_request_header().
template <class Request>
Result<void> read_request(Reader& reader, int16_t version, Request& request) {
  reader.set_format(version, Request::kApi.flexible(version));
  reader.end_struct();
  request.clear();
  request.read(reader);
  return reader.status();
}

/// Appends a frame to `writer`.
template <class Request>
void write_request(Writer& writer, int16_t version, int32_t correlation_id,
                   std::string_view client_id, const Request& request) {
  writer.begin_frame();
  writer.set_format(version, false);
  writer.write(Request::kApi.key);
  writer.write(version);
  writer.write(correlation_id);
  writer.write(client_id);
  writer.set_format(version, Request::kApi.flexible(version));
  writer.end_struct();
  request.write(writer);
  writer.end_frame();
}

/// A client reads the answer to ApiVersions before it knows which versions the broker has.
template <class Response>
constexpr bool kHeaderMayHaveTags = !std::same_as<Response, ApiVersionsResponse>;

/// Yields the correlation id.
template <class Response>
Result<int32_t> read_response(MutableBytes frame, int16_t version, Response& response) {
  Reader reader(frame, frame.size());
  int32_t correlation_id = 0;
  reader.read(correlation_id);
  reader.set_format(version, Response::kApi.flexible(version));
  if constexpr (kHeaderMayHaveTags<Response>) {
    reader.end_struct();
  }
  response.clear();
  response.read(reader);
  MR_TRY(reader.status());
  return correlation_id;
}

/// Appends a frame to `writer`.
template <class Response>
void write_response(Writer& writer, int16_t version, int32_t correlation_id,
                    const Response& response) {
  writer.begin_frame();
  writer.write(correlation_id);
  writer.set_format(version, Response::kApi.flexible(version));
  if constexpr (kHeaderMayHaveTags<Response>) {
    writer.end_struct();
  }
  response.write(writer);
  writer.end_frame();
}

}  // namespace millrace::protocol
