#include "broker/protocol/frames.h"

namespace millrace::protocol {

Result<RequestHeader> read_request_header(Reader& reader) {
  RequestHeader header;
  reader.read(header.api_key);
  reader.read(header.version);
  reader.read(header.correlation_id);
  reader.read(header.client_id);
  MR_TRY(reader.status());
  return header;
}

}  // namespace millrace::protocol
