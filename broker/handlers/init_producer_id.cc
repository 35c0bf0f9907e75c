#include "broker/handlers/errors.h"
#include "broker/handlers/handler.h"

namespace millrace {
namespace {

using protocol::InitProducerIdRequest;

/// A producer that already has an id gets a new one too: without transactions nothing ties it to
/// the old one.
class InitProducerId final : public ExchangeOf<InitProducerIdRequest> {
 public:
  Task<> start(Buffer /*frame*/) override {
    Response response;
    const bool has_half_an_id = (request().producer_id == -1) != (request().producer_epoch == -1);
    if (has_half_an_id || request().transactional_id == "") {
      response.error = KafkaError::kInvalidRequest;
    } else if (request().transactional_id) {
      response.error = kNoTransactionsError;
    } else {
      co_await assign_id(response);
    }
    respond(response, version());
  }

 private:
  Task<> assign_id(Response& response) {
    const Result<ProducerId> id = co_await session().port.new_producer_id();
    if (id.failed_with(ErrorCode::kUnavailable)) {
      response.error = KafkaError::kCoordinatorLoadInProgress;  // Producers just ask again.
      co_return;
    }
    if (!id) {
      session().shard.logger.error("Cannot give out a producer id: {}", id.error().message);
      response.error = KafkaError::kCoordinatorNotAvailable;
      co_return;
    }
    response.producer_id = id->value;
    response.producer_epoch = 0;
  }
};

}  // namespace

constinit const Handler kInitProducerIdHandler{
    .api = InitProducerIdRequest::kApi,
    .make = make_exchange<InitProducerId>,
};

}  // namespace millrace
