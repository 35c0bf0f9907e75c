#include "broker/handlers/errors.h"
#include "broker/handlers/handler.h"
#include "core/runtime/gate.h"

namespace millrace {
namespace {

using protocol::ListOffsetsRequest;
using protocol::ListOffsetsResponse;

constexpr size_t kLookupsInFlightMax = 16;

/// Negative times are code words.
std::optional<OffsetQuery> query_for(int64_t timestamp, int16_t version) {
  constexpr int16_t kFirstVersionWithLatestTime = 7;
  if (timestamp >= 0) {
    return OffsetQuery{.kind = OffsetQuery::Kind::kAtOrAfter, .time = {timestamp}};
  }
  if (timestamp == -1) {
    return OffsetQuery{.kind = OffsetQuery::Kind::kEnd};
  }
  if (timestamp == -2) {
    return OffsetQuery{.kind = OffsetQuery::Kind::kStart};
  }
  if (timestamp == -3 && version >= kFirstVersionWithLatestTime) {
    return OffsetQuery{.kind = OffsetQuery::Kind::kLatestTime};
  }
  return std::nullopt;
}

class ListOffsets final : public ExchangeOf<ListOffsetsRequest> {
 public:
  Task<> start(Buffer /*frame*/) override {
    Response response;
    Gate lookups(session().shard.scheduler);
    for (const ListOffsetsRequest::Topic& topic : request().topics) {
      Response::Topic& answers = response.topics.add();
      answers.name = topic.name;
      // All are added first, because the lookups hold on to them.
      for (const Question& question : topic.partitions) {
        answers.partitions.add().index = question.index;
      }
      for (size_t i = 0; i < topic.partitions.size(); ++i) {
        co_await lookups.below(kLookupsInFlightMax);
        lookups.spawn(look_up(topic.name, topic.partitions[i], answers.partitions[i]));
      }
      co_await lookups.drain();
    }
    respond(response, version());
  }

 private:
  using Question = ListOffsetsRequest::Topic::Partition;
  using Answer = ListOffsetsResponse::Topic::Partition;

  Task<> look_up(std::string_view name, const Question& question, Answer& answer) {
    const Topic* topic = session().port.catalog().find(name);
    const std::optional<OffsetQuery> query = query_for(question.timestamp, version());
    answer.error = query ? check_partition(topic, question.index, question.leader_epoch)
                         : KafkaError::kUnsupportedVersion;
    if (answer.error != KafkaError::kNone) {
      co_return;
    }
    const LeaderEpoch epoch = topic->leader_epoch;
    const PartitionRef partition = topic->partitions[question.index];
    const Result<TimedOffset> found = co_await session().port.find_offset(partition, *query);
    if (!found) {
      answer.error = partition_error(found.error().code);
    } else if (found->offset != kNoOffset) {
      answer.offset = found->offset.value;
      answer.timestamp = found->timestamp.value;
      answer.leader_epoch = epoch.value;
    }
  }
};

}  // namespace

constinit const Handler kListOffsetsHandler{
    .api = ListOffsetsRequest::kApi,
    .make = make_exchange<ListOffsets>,
};

}  // namespace millrace
