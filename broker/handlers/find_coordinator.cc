#include "broker/group/coordinators.h"
#include "broker/handlers/errors.h"
#include "broker/handlers/handler.h"
#include "broker/handlers/nodes.h"

namespace millrace {
namespace {

using protocol::FindCoordinatorRequest;

/// Each is answered with a whole message, far more than it takes to ask.
constexpr size_t kKeysMax = 1000;

constexpr int8_t kGroupKeyType = 0;
constexpr int8_t kTransactionKeyType = 1;

using Located = protocol::FindCoordinatorResponse::Coordinator;

/// A group's coordinator is the leader of its partition of the offsets topic.
class FindCoordinator final : public ExchangeOf<FindCoordinatorRequest> {
 public:
  Task<> start(Buffer /*frame*/) override {
    const Refusal refusal = co_await prepare();
    const NodeRoster nodes(session());
    const Located only = locate(request().key, refusal, nodes);
    Response response{.error = only.error,
                      .message = only.message,
                      .node_id = only.node_id,
                      .host = only.host,
                      .port = only.port};
    for (const std::string_view key : request().keys) {
      if (response.coordinators.size() == kKeysMax) {
        break;
      }
      response.coordinators.add() = locate(key, refusal, nodes);
    }
    respond(response, version());
  }

 private:
  [[nodiscard]] Located locate(std::string_view group, const Refusal& refusal,
                               const NodeRoster& nodes) const {
    if (refusal.error != KafkaError::kNone) {
      return {.key = group, .error = refusal.error, .message = refusal.message};
    }
    const NodeRoster::Node* const node =
        nodes.find(coordinator_of(session().port.catalog(), group));
    if (node == nullptr) {
      return {.key = group,
              .error = KafkaError::kCoordinatorNotAvailable,
              .message = "the group's partition of __consumer_offsets has no leader at present"};
    }
    return {.key = group,
            .node_id = node->id.value,
            .host = node->address.host,
            .port = node->address.port};
  }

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
    co_await expect_topic(kOffsetsTopic);
    co_return Refusal{};
  }
};

}  // namespace

constinit const Handler kFindCoordinatorHandler{
    .api = FindCoordinatorRequest::kApi,
    .make = make_exchange<FindCoordinator>,
};

}  // namespace millrace
