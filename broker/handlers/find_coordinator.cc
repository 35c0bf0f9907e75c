#include "broker/handlers/errors.h"
#include "broker/handlers/handler.h"

namespace millrace {
namespace {

using protocol::FindCoordinatorRequest;

/// Each is answered with a whole message, far more than it takes to ask.
constexpr size_t kKeysMax = 1000;

constexpr int8_t kTransactionKeyType = 1;
constexpr std::string_view kNoGroupsMessage =
    "Millrace does not support consumer groups; assign partitions and set no group.id";

/// Tells clients that there is no coordinator, with codes that they report instead of retrying.
/// librdkafka also takes this request's presence as the sign that a broker accepts lz4.
class FindCoordinator final : public ExchangeOf<FindCoordinatorRequest> {
 public:
  Task<> start(Buffer /*frame*/) override {
    const bool for_transaction = request().key_type == kTransactionKeyType;
    Response response;
    response.error = for_transaction ? kNoTransactionsError : KafkaError::kUnsupportedVersion;
    response.message = for_transaction ? kNoTransactionsMessage : kNoGroupsMessage;
    for (const std::string_view key : request().keys) {
      if (response.coordinators.size() == kKeysMax) {
        break;
      }
      response.coordinators.add() = {
          .key = key, .error = response.error, .message = response.message};
    }
    respond(response, version());
    co_return;
  }
};

}  // namespace

constinit const Handler kFindCoordinatorHandler{
    .api = FindCoordinatorRequest::kApi,
    .make = make_exchange<FindCoordinator>,
};

}  // namespace millrace
