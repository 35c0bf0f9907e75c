#include "broker/handlers/exchange.h"

namespace millrace {

Result<void> Exchange::decode(const Session& session, const protocol::RequestHeader& header,
                              protocol::Reader& reader) {
  session_ = &session;
  version_ = header.version;
  correlation_id_ = header.correlation_id;
  client_id_ = header.client_id.value_or("");
  hurried_ = false;
  reply_.clear();
  loans_.clear();
  Result<void> outcome = read_request(reader);
  elements_ += reader.elements_made();
  return outcome;
}

size_t Exchange::footprint() const {
  // An element of a request has a twin in the response, and often one in the engine's call.
  constexpr size_t kElementBytes = 256;
  constexpr size_t kFixedBytes = kKiB;
  return kFixedBytes + elements_ * kElementBytes + names_.capacity() + reply_.capacity();
}

protocol::Records Exchange::lend(std::span<const Extent> extents, size_t bytes) {
  if (bytes > 0) {
    loans_.push_back(extents);
  }
  return {.external_bytes = bytes};
}

}  // namespace millrace
