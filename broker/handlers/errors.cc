#include "broker/handlers/errors.h"
#include "broker/group/tenure.h"

namespace millrace {
namespace {

KafkaError topic_error(ErrorCode code) {
  switch (code) {
    case ErrorCode::kNotFound:
      return KafkaError::kUnknownTopicOrPartition;
    case ErrorCode::kAlreadyExists:
      return KafkaError::kTopicAlreadyExists;
    case ErrorCode::kInvalidName:
      return KafkaError::kInvalidTopicException;
    case ErrorCode::kInvalidPartitionCount:
      return KafkaError::kInvalidPartitions;
    case ErrorCode::kInvalidSetting:
      return KafkaError::kInvalidConfig;
    case ErrorCode::kInvalidReplicaCount:
      return KafkaError::kInvalidReplicationFactor;
    case ErrorCode::kInvalidAssignment:
      return KafkaError::kInvalidReplicaAssignment;
    case ErrorCode::kElectionNotNeeded:
      return KafkaError::kElectionNotNeeded;
    case ErrorCode::kNoCandidate:
      return KafkaError::kPreferredLeaderNotAvailable;
    case ErrorCode::kNotReassigning:
      return KafkaError::kNoReassignmentInProgress;
    case ErrorCode::kTimedOut:
      return KafkaError::kRequestTimedOut;
    case ErrorCode::kUnavailable:
      // Admin clients report this at once. librdkafka can take a timeout for a success.
      return KafkaError::kBrokerNotAvailable;
    case ErrorCode::kNoSpace:
      return KafkaError::kKafkaStorageError;
    default:
      return KafkaError::kUnknownServerError;
  }
}

}  // namespace

KafkaError partition_error(ErrorCode code) {
  switch (code) {
    case ErrorCode::kNotFound:
      return KafkaError::kUnknownTopicOrPartition;
    case ErrorCode::kOffsetOutOfRange:
      return KafkaError::kOffsetOutOfRange;
    case ErrorCode::kCorrupt:
      return KafkaError::kCorruptMessage;
    case ErrorCode::kInvalidRecord:
      return KafkaError::kInvalidRecord;
    case ErrorCode::kInvalidTimestamp:
      return KafkaError::kInvalidTimestamp;
    case ErrorCode::kTooLarge:
      return KafkaError::kMessageTooLarge;
    case ErrorCode::kUnsupported:
      return KafkaError::kUnsupportedCompressionType;
    case ErrorCode::kOutOfOrderSequence:
      return KafkaError::kOutOfOrderSequenceNumber;
    case ErrorCode::kStaleProducerEpoch:
      return KafkaError::kInvalidProducerEpoch;
    case ErrorCode::kPolicyViolation:
      return KafkaError::kPolicyViolation;
    case ErrorCode::kNotLeader:
      return KafkaError::kNotLeaderOrFollower;
    case ErrorCode::kTooFewInSync:
      return KafkaError::kNotEnoughReplicas;
    case ErrorCode::kUnderReplicated:
      return KafkaError::kNotEnoughReplicasAfterAppend;
    case ErrorCode::kTimedOut:
      return KafkaError::kRequestTimedOut;
    case ErrorCode::kWatermarkUnknown:
      return KafkaError::kOffsetNotAvailable;
    default:
      return KafkaError::kKafkaStorageError;
  }
}

Refusal topic_refusal(const Error& error) {
  return {topic_error(error.code), error.message};
}

KafkaError without_storage_error(KafkaError error) {
  return error == KafkaError::kKafkaStorageError ? KafkaError::kNotLeaderOrFollower : error;
}

KafkaError check_partition(const Topic* topic, int32_t index) {
  const bool exists = topic != nullptr && topic->has(PartitionIndex{index});
  return exists ? KafkaError::kNone : KafkaError::kUnknownTopicOrPartition;
}

KafkaError check_leader(const Catalog& catalog, const Topic* topic, int32_t index,
                        int32_t leader_epoch) {
  if (const KafkaError error = check_partition(topic, index); error != KafkaError::kNone) {
    return error;
  }
  const int32_t present = topic->replication[index].epoch.value;
  if (leader_epoch != kNoEpoch.value && leader_epoch != present) {
    return leader_epoch < present ? KafkaError::kFencedLeaderEpoch
                                  : KafkaError::kUnknownLeaderEpoch;
  }
  return tenure_of(catalog, topic, PartitionIndex{index}) ? KafkaError::kNone
                                                          : KafkaError::kNotLeaderOrFollower;
}

Refusal stopping_refusal() {
  return {KafkaError::kNotController, "the broker is stopping; ask again once it is back"};
}

}  // namespace millrace
