#include "library/outcome.h"

#include "core/base/logger.h"

namespace millrace::library {
namespace {

int32_t public_code(ErrorCode code) {
  using enum ErrorCode;
  switch (code) {
    case kInvalidArgument:
    case kInvalidName:
    case kInvalidSetting:
    case kInvalidPartitionCount:
    case kInvalidReplicaCount:
    case kInvalidAssignment:
    case kElectionNotNeeded:
    case kNotReassigning:
      return MILLRACE_INVALID_ARGUMENT;
    case kUnsupported:
      return MILLRACE_UNSUPPORTED;
    case kNotFound:
      return MILLRACE_NOT_FOUND;
    case kAlreadyExists:
      return MILLRACE_ALREADY_EXISTS;
    case kPermissionDenied:
    case kPolicyViolation:
      return MILLRACE_DENIED;
    case kBusy:
    case kConflict:
      return MILLRACE_BUSY;
    case kClosed:
      return MILLRACE_CLOSED;
    case kTimedOut:
      return MILLRACE_TIMED_OUT;
    case kTooLarge:
      return MILLRACE_TOO_LARGE;
    case kInvalidRecord:
      return MILLRACE_INVALID_RECORD;
    case kInvalidTimestamp:
      return MILLRACE_INVALID_TIMESTAMP;
    case kOutOfOrderSequence:
      return MILLRACE_OUT_OF_SEQUENCE;
    case kStaleProducerEpoch:
      return MILLRACE_STALE_PRODUCER;
    case kOffsetOutOfRange:
      return MILLRACE_OUT_OF_RANGE;
    case kCorrupt:
      return MILLRACE_CORRUPT;
    case kNoSpace:
      return MILLRACE_NO_SPACE;
    case kNotLeader:
      return MILLRACE_NOT_LEADER;
    case kTooFewInSync:
    case kUnderReplicated:
      return MILLRACE_TOO_FEW_REPLICAS;
    case kUnavailable:
    case kWatermarkUnknown:
    case kNoCandidate:
      return MILLRACE_UNAVAILABLE;
    case kNoThreads:
      return MILLRACE_NO_RESOURCES;
    case kIo:
      break;
  }
  return MILLRACE_IO;
}

/// Cuts between characters of UTF-8.
std::string_view shortened(std::string_view text, size_t bytes_max) {
  size_t size = std::min(text.size(), bytes_max);
  while (size > 0 && size < text.size() && (text[size] & 0xc0) == 0x80) {
    --size;
  }
  return text.substr(0, size);
}

}  // namespace

Outcome::Outcome(Error error) : Outcome(public_code(error.code), std::move(error.message)) {}

millrace_result Outcome::to_result() const {
  millrace_result result{.code = code,
                         .effect = effect,
                         .offset = offset,
                         .next = next,
                         .start = start,
                         .end = end,
                         .timestamp = timestamp,
                         .number = number,
                         .bytes = bytes,
                         .loan = loan,
                         .node = node,
                         .epoch = epoch,
                         .shard = shard};
  if (!message.empty()) {
    const std::string line = printable(message);
    shortened(line, sizeof(result.message) - 1).copy(result.message, sizeof(result.message));
  }
  return result;
}

Outcome outcome_of_change(Outcome outcome) {
  switch (outcome.code) {
    case MILLRACE_OK:
      outcome.effect = MILLRACE_WRITTEN;
      break;
    case MILLRACE_INVALID_ARGUMENT:
    case MILLRACE_NOT_FOUND:
    case MILLRACE_ALREADY_EXISTS:
    case MILLRACE_DENIED:
    case MILLRACE_BUSY:
    case MILLRACE_OVERLOADED:
    case MILLRACE_OUT_OF_RANGE:
      break;
    default:
      outcome.effect = MILLRACE_MAYBE_WRITTEN;
  }
  return outcome;
}

Error engine_closed() {
  return {ErrorCode::kClosed, "the engine is closed"};
}

}  // namespace millrace::library
