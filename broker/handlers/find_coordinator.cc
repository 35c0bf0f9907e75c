#include "broker/group/coordinators.h"
#include "broker/handlers/errors.h"
#include "broker/handlers/handler.h"

namespace millrace {
namespace {

using protocol::FindCoordinatorRequest;

/// Each is answered with a whole message, far more than it takes to ask.
constexpr size_t kKeysMax = 1000;

constexpr int8_t kGroupKeyType = 0;
constexpr int8_t kTransactionKeyType = 1;

/// This node coordinates every group, and nothing else.
class FindCoordinator final : public ExchangeOf<FindCoordinatorRequest> {
 public:
  Task<> start(Buffer /*frame*/) override {
    const Refusal refusal = co_await prepare();
    Response response{.error = refusal.error};
    if (refusal.error == KafkaError::kNone) {
      response.node_id = session().port.catalog().node_id.value;
      response.host = session().advertised.host;
      response.port = session().advertised.port;
    } else {
      response.message = refusal.message;
    }
    for (const std::string_view key : request().keys) {
      if (response.coordinators.size() == kKeysMax) {
        break;
      }
      response.coordinators.add() = {key,           response.node_id, response.host,
                                     response.port, response.error,   response.message};
    }
    respond(response, version());
  }

 private:
  Task<Refusal> prepare() {
    if (request().key_type == kTransactionKeyType) {
      co_return Refusal{kNoTransactionsError, std::string(kNoTransactionsMessage)};
    }
    if (request().key_type != kGroupKeyType) {
      co_return Refusal{KafkaError::kInvalidRequest, "Millrace coordinates only consumer groups"};
    }
    const auto prepared = co_await session().coordinators.prepare(session().shard.id);
    if (!prepared) {
      co_return Refusal{KafkaError::kCoordinatorNotAvailable, prepared.error().message};
    }
    co_return Refusal{};
  }
};

}  // namespace

constinit const Handler kFindCoordinatorHandler{
    .api = FindCoordinatorRequest::kApi,
    .make = make_exchange<FindCoordinator>,
};

}  // namespace millrace
