// SASL's requests on a connection that has logged in already, or has no need to.

#include "broker/handlers/errors.h"
#include "broker/handlers/handler.h"

namespace millrace {
namespace {

using protocol::SaslAuthenticateRequest;
using protocol::SaslHandshakeRequest;

template <class Request>
class LateSasl final : public ExchangeOf<Request> {
 public:
  Task<> start(Buffer /*frame*/) override {
    typename Request::Response response;
    response.error = KafkaError::kIllegalSaslState;
    if constexpr (std::same_as<Request, SaslAuthenticateRequest>) {
      response.message = "this connection has logged in already, or its listener has no SASL";
    }
    this->respond(response, this->version());
    co_return;
  }
};

}  // namespace

constinit const Handler kSaslHandshakeHandler{
    .api = SaslHandshakeRequest::kApi, .make = make_exchange<LateSasl<SaslHandshakeRequest>>};
constinit const Handler kSaslAuthenticateHandler{
    .api = SaslAuthenticateRequest::kApi, .make = make_exchange<LateSasl<SaslAuthenticateRequest>>};

}  // namespace millrace
