#include "broker/handlers/errors.h"
#include "broker/handlers/handler.h"

namespace millrace {
namespace {

using protocol::ApiVersionsRequest;
using protocol::ApiVersionsResponse;

/// A client that is newer than the broker gets the list too, in version 0, and asks again.
class ApiVersions final : public Exchange {
 public:
  Task<> start(Buffer /*frame*/) override {
    ApiVersionsResponse response;
    response.error = known_version() ? KafkaError::kNone : KafkaError::kUnsupportedVersion;
    for (const Handler* handler : kHandlers) {
      response.apis.add() = {.key = handler->api.key,
                             .min_version = handler->advertised_min_version,
                             .max_version = handler->api.max_version};
    }
    respond(response, known_version() ? version() : int16_t{0});
    co_return;
  }

 private:
  [[nodiscard]] bool known_version() const { return ApiVersionsRequest::kApi.has(version()); }

  Result<void> read_request(protocol::Reader& reader) override {
    ApiVersionsRequest request;
    return known_version() ? protocol::read_request(reader, version(), request) : Result<void>{};
  }
};

}  // namespace

constinit const Handler kApiVersionsHandler{
    .api = ApiVersionsRequest::kApi,
    .make = make_exchange<ApiVersions>,
    .answers_any_version = true,
};

}  // namespace millrace
