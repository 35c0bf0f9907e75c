#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "broker/handlers/exchange.h"

namespace millrace {

/// How a request shares its connection with the others.
enum class Flow {
  /// start() does everything, once the earlier concurrent requests have finished.
  kAlone,
  /// finish() runs in the background, straight after start().
  kConcurrent,
  /// finish() runs once every earlier reply has been sent. So it sees the effects of the earlier
  /// requests, and a connection never has more than one such reply's records on loan.
  kAtItsTurn,
};

/// How one request type is served.
struct Handler {
  protocol::Api api;  ///< Every version in the schema is served.
  Flow flow = Flow::kAlone;
  std::unique_ptr<Exchange> (*make)(Scheduler&) = nullptr;
  int16_t advertised_min_version = api.min_version;
  bool waits_for_others = false;     ///< Then it holds no request memory, which they may need.
  bool answers_any_version = false;  ///< Otherwise one that is not served closes the connection.
};

template <class T>
std::unique_ptr<Exchange> make_exchange([[maybe_unused]] Scheduler& scheduler) {
  if constexpr (std::is_constructible_v<T, Scheduler&>) {
    return std::make_unique<T>(scheduler);
  } else {
    return std::make_unique<T>();
  }
}

extern const Handler kProduceHandler;
extern const Handler kFetchHandler;
extern const Handler kListOffsetsHandler;
extern const Handler kMetadataHandler;
extern const Handler kOffsetCommitHandler;
extern const Handler kOffsetFetchHandler;
extern const Handler kFindCoordinatorHandler;
extern const Handler kJoinGroupHandler;
extern const Handler kHeartbeatHandler;
extern const Handler kLeaveGroupHandler;
extern const Handler kSyncGroupHandler;
extern const Handler kDescribeGroupsHandler;
extern const Handler kListGroupsHandler;
extern const Handler kSaslHandshakeHandler;
extern const Handler kApiVersionsHandler;
extern const Handler kCreateTopicsHandler;
extern const Handler kDeleteTopicsHandler;
extern const Handler kDeleteRecordsHandler;
extern const Handler kInitProducerIdHandler;
extern const Handler kOffsetForLeaderEpochHandler;
extern const Handler kDescribeConfigsHandler;
extern const Handler kAlterConfigsHandler;
extern const Handler kDescribeLogDirsHandler;
extern const Handler kSaslAuthenticateHandler;
extern const Handler kCreatePartitionsHandler;
extern const Handler kDeleteGroupsHandler;
extern const Handler kElectLeadersHandler;
extern const Handler kIncrementalAlterConfigsHandler;
extern const Handler kAlterPartitionReassignmentsHandler;
extern const Handler kListPartitionReassignmentsHandler;
extern const Handler kOffsetDeleteHandler;
extern const Handler kDescribeClientQuotasHandler;
extern const Handler kDescribeUsersHandler;
extern const Handler kAlterUsersHandler;
extern const Handler kDescribeClusterHandler;
extern const Handler kConsumerGroupHeartbeatHandler;

/// What the broker serves and advertises, in the order of the API keys.
inline constexpr std::array kHandlers{
    &kProduceHandler,
    &kFetchHandler,
    &kListOffsetsHandler,
    &kMetadataHandler,
    &kOffsetCommitHandler,
    &kOffsetFetchHandler,
    &kFindCoordinatorHandler,
    &kJoinGroupHandler,
    &kHeartbeatHandler,
    &kLeaveGroupHandler,
    &kSyncGroupHandler,
    &kDescribeGroupsHandler,
    &kListGroupsHandler,
    &kSaslHandshakeHandler,
    &kApiVersionsHandler,
    &kCreateTopicsHandler,
    &kDeleteTopicsHandler,
    &kDeleteRecordsHandler,
    &kInitProducerIdHandler,
    &kOffsetForLeaderEpochHandler,
    &kDescribeConfigsHandler,
    &kAlterConfigsHandler,
    &kDescribeLogDirsHandler,
    &kSaslAuthenticateHandler,
    &kCreatePartitionsHandler,
    &kDeleteGroupsHandler,
    &kElectLeadersHandler,
    &kIncrementalAlterConfigsHandler,
    &kAlterPartitionReassignmentsHandler,
    &kListPartitionReassignmentsHandler,
    &kOffsetDeleteHandler,
    &kDescribeClientQuotasHandler,
    &kDescribeUsersHandler,
    &kAlterUsersHandler,
    &kDescribeClusterHandler,
    &kConsumerGroupHeartbeatHandler,
};

}  // namespace millrace
