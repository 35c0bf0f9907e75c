#include "broker/protocol/kafka_error.h"

namespace millrace::protocol {
namespace {

struct NamedError {
  KafkaError error;
  std::string_view name;
};

using enum KafkaError;

constexpr NamedError kNames[] = {
    {kUnknownServerError, "UNKNOWN_SERVER_ERROR"},
    {kNone, "NONE"},
    {kOffsetOutOfRange, "OFFSET_OUT_OF_RANGE"},
    {kCorruptMessage, "CORRUPT_MESSAGE"},
    {kUnknownTopicOrPartition, "UNKNOWN_TOPIC_OR_PARTITION"},
    {kLeaderNotAvailable, "LEADER_NOT_AVAILABLE"},
    {kNotLeaderOrFollower, "NOT_LEADER_OR_FOLLOWER"},
    {kRequestTimedOut, "REQUEST_TIMED_OUT"},
    {kBrokerNotAvailable, "BROKER_NOT_AVAILABLE"},
    {kMessageTooLarge, "MESSAGE_TOO_LARGE"},
    {kOffsetMetadataTooLarge, "OFFSET_METADATA_TOO_LARGE"},
    {kCoordinatorLoadInProgress, "COORDINATOR_LOAD_IN_PROGRESS"},
    {kCoordinatorNotAvailable, "COORDINATOR_NOT_AVAILABLE"},
    {kNotCoordinator, "NOT_COORDINATOR"},
    {kInvalidTopicException, "INVALID_TOPIC_EXCEPTION"},
    {kRecordListTooLarge, "RECORD_LIST_TOO_LARGE"},
    {kNotEnoughReplicas, "NOT_ENOUGH_REPLICAS"},
    {kNotEnoughReplicasAfterAppend, "NOT_ENOUGH_REPLICAS_AFTER_APPEND"},
    {kInvalidRequiredAcks, "INVALID_REQUIRED_ACKS"},
    {kIllegalGeneration, "ILLEGAL_GENERATION"},
    {kInconsistentGroupProtocol, "INCONSISTENT_GROUP_PROTOCOL"},
    {kInvalidGroupId, "INVALID_GROUP_ID"},
    {kUnknownMemberId, "UNKNOWN_MEMBER_ID"},
    {kInvalidSessionTimeout, "INVALID_SESSION_TIMEOUT"},
    {kRebalanceInProgress, "REBALANCE_IN_PROGRESS"},
    {kInvalidCommitOffsetSize, "INVALID_COMMIT_OFFSET_SIZE"},
    {kTopicAuthorizationFailed, "TOPIC_AUTHORIZATION_FAILED"},
    {kClusterAuthorizationFailed, "CLUSTER_AUTHORIZATION_FAILED"},
    {kInvalidTimestamp, "INVALID_TIMESTAMP"},
    {kUnsupportedSaslMechanism, "UNSUPPORTED_SASL_MECHANISM"},
    {kIllegalSaslState, "ILLEGAL_SASL_STATE"},
    {kUnsupportedVersion, "UNSUPPORTED_VERSION"},
    {kTopicAlreadyExists, "TOPIC_ALREADY_EXISTS"},
    {kInvalidPartitions, "INVALID_PARTITIONS"},
    {kInvalidReplicationFactor, "INVALID_REPLICATION_FACTOR"},
    {kInvalidReplicaAssignment, "INVALID_REPLICA_ASSIGNMENT"},
    {kInvalidConfig, "INVALID_CONFIG"},
    {kNotController, "NOT_CONTROLLER"},
    {kInvalidRequest, "INVALID_REQUEST"},
    {kPolicyViolation, "POLICY_VIOLATION"},
    {kOutOfOrderSequenceNumber, "OUT_OF_ORDER_SEQUENCE_NUMBER"},
    {kDuplicateSequenceNumber, "DUPLICATE_SEQUENCE_NUMBER"},
    {kInvalidProducerEpoch, "INVALID_PRODUCER_EPOCH"},
    {kTransactionalIdAuthorizationFailed, "TRANSACTIONAL_ID_AUTHORIZATION_FAILED"},
    {kKafkaStorageError, "KAFKA_STORAGE_ERROR"},
    {kSaslAuthenticationFailed, "SASL_AUTHENTICATION_FAILED"},
    {kUnknownProducerId, "UNKNOWN_PRODUCER_ID"},
    {kNonEmptyGroup, "NON_EMPTY_GROUP"},
    {kGroupIdNotFound, "GROUP_ID_NOT_FOUND"},
    {kFetchSessionIdNotFound, "FETCH_SESSION_ID_NOT_FOUND"},
    {kInvalidFetchSessionEpoch, "INVALID_FETCH_SESSION_EPOCH"},
    {kTopicDeletionDisabled, "TOPIC_DELETION_DISABLED"},
    {kFencedLeaderEpoch, "FENCED_LEADER_EPOCH"},
    {kUnknownLeaderEpoch, "UNKNOWN_LEADER_EPOCH"},
    {kUnsupportedCompressionType, "UNSUPPORTED_COMPRESSION_TYPE"},
    {kOffsetNotAvailable, "OFFSET_NOT_AVAILABLE"},
    {kMemberIdRequired, "MEMBER_ID_REQUIRED"},
    {kPreferredLeaderNotAvailable, "PREFERRED_LEADER_NOT_AVAILABLE"},
    {kGroupMaxSizeReached, "GROUP_MAX_SIZE_REACHED"},
    {kFencedInstanceId, "FENCED_INSTANCE_ID"},
    {kEligibleLeadersNotAvailable, "ELIGIBLE_LEADERS_NOT_AVAILABLE"},
    {kElectionNotNeeded, "ELECTION_NOT_NEEDED"},
    {kNoReassignmentInProgress, "NO_REASSIGNMENT_IN_PROGRESS"},
    {kGroupSubscribedToTopic, "GROUP_SUBSCRIBED_TO_TOPIC"},
    {kInvalidRecord, "INVALID_RECORD"},
    {kResourceNotFound, "RESOURCE_NOT_FOUND"},
    {kDuplicateResource, "DUPLICATE_RESOURCE"},
    {kUnacceptableCredential, "UNACCEPTABLE_CREDENTIAL"},
    {kUnknownTopicId, "UNKNOWN_TOPIC_ID"},
    {kMismatchedEndpointType, "MISMATCHED_ENDPOINT_TYPE"},
    {kUnsupportedEndpointType, "UNSUPPORTED_ENDPOINT_TYPE"},
};

}  // namespace

std::string_view error_name(KafkaError error) {
  for (const NamedError& entry : kNames) {
    if (entry.error == error) {
      return entry.name;
    }
  }
  return "UNLISTED_ERROR";
}

}  // namespace millrace::protocol
