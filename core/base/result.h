#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <utility>

namespace millrace {

/// What a caller can act on. A front maps these to its own protocol's codes.
enum class ErrorCode {
  kInvalidArgument,
  kUnsupported,
  kNotFound,
  kAlreadyExists,
  kPermissionDenied,
  kBusy,      ///< Somebody else holds the lock or the port.
  kConflict,  ///< A compare-and-set met another version.
  kClosed,    ///< The peer has gone, or this side is stopping.
  kTimedOut,
  kTooLarge,
  kIo,
  kNoSpace,  ///< Nothing was written, so the same step may be taken again.
  kCorrupt,  ///< Bytes fail their checksum or cannot be parsed.

  kInvalidName,
  kInvalidSetting,
  kInvalidPartitionCount,
  kInvalidRecord,  ///< A batch is intact, but breaks a rule.
  kInvalidTimestamp,
  kOutOfOrderSequence,
  kStaleProducerEpoch,
  kOffsetOutOfRange,
  kPolicyViolation,  ///< The topic's settings forbid it.
  kUnavailable,      ///< The cluster's metadata is out of reach. A change may have been made.
  kNotLeader,
  kTooFewInSync,      ///< Nothing was written.
  kUnderReplicated,   ///< The batch was written, and may yet be committed.
  kWatermarkUnknown,  ///< A new leader has yet to hear from its followers.
  kInvalidReplicaCount,
  kInvalidAssignment,
  kElectionNotNeeded,
  kNoCandidate,  ///< The replica that would be elected is away, or not in sync.
  kNotReassigning,
  kNoThreads,
};

struct Error {
  ErrorCode code;
  std::string message;  ///< One line for a person: the cause and, where there is one, the fix.
};

/// A value or an Error; both convert to it.
template <class T>
class [[nodiscard]] Result : public tl::expected<T, Error> {
 public:
  using tl::expected<T, Error>::expected;
  Result(Error error) : tl::expected<T, Error>(tl::unexpect, std::move(error)) {}

  [[nodiscard]] bool failed_with(ErrorCode code) const {
    return !this->has_value() && this->error().code == code;
  }
};

template <class... Args>
Error make_error(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  return {code, fmt::vformat(format, fmt::make_format_args(args...))};
}

/// "<action>: <strerror>", with the code that is nearest to `errno_value`.
Error system_error(int errno_value, std::string_view action);

/// For when making a thread has thrown.
Error thread_error();

}  // namespace millrace

/// Return the Error of a failed Result to the caller.
#define MR_TRY(...) MR_TRY_WITH(return, __VA_ARGS__)
#define MR_CO_TRY(...) MR_TRY_WITH(co_return, __VA_ARGS__)
#define MR_TRY_WITH(leave, ...)        \
  do {                                 \
    auto&& mr_outcome = (__VA_ARGS__); \
    if (!mr_outcome) [[unlikely]] {    \
      leave mr_outcome.error();        \
    }                                  \
  } while (false)
