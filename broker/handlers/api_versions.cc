#include "broker/handlers/api_versions.h"

#include "broker/handlers/errors.h"
#include "broker/handlers/handler.h"

namespace millrace {
namespace {

using protocol::ApiVersionsRequest;
using protocol::ApiVersionsResponse;

class ApiVersions final : public Exchange {
 public:
  Task<> start(Buffer /*frame*/) override {
    respond_with(write_api_versions);
    co_return;
  }

 private:
  Result<void> read_request(protocol::Reader& reader) override {
    ApiVersionsRequest request;
    return ApiVersionsRequest::kApi.has(version())
               ? protocol::read_request(reader, version(), request)
               : Result<void>{};
  }
};

}  // namespace

void write_api_versions(protocol::Writer& writer, int16_t version, int32_t correlation_id) {
  const bool is_known = ApiVersionsRequest::kApi.has(version);
  ApiVersionsResponse response;
  response.error = is_known ? KafkaError::kNone : KafkaError::kUnsupportedVersion;
  for (const Handler* handler : kHandlers) {
    response.apis.add() = {.key = handler->api.key,
                           .min_version = handler->advertised_min_version,
                           .max_version = handler->api.max_version};
  }
  protocol::write_response(writer, is_known ? version : int16_t{0}, correlation_id, response);
}

constinit const Handler kApiVersionsHandler{
    .api = ApiVersionsRequest::kApi,
    .make = make_exchange<ApiVersions>,
    .answers_any_version = true,
};

}  // namespace millrace
