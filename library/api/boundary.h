#pragma once

#include <pthread.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <span>
#include <string_view>

#include "library/node.h"

// What every function of the C interface does with its handles, arguments and exceptions.
// Inside a namespace g++ forgets the header's visibility, so the definitions state it again.

struct millrace_engine {
  std::shared_ptr<millrace::library::Node> node;
};

struct millrace_partition {
  /// The desk of the partition's shard. If this node does not lead it, null and a `refusal`.
  millrace::library::Desk* desk(millrace::library::Outcome& refusal);

  [[nodiscard]] millrace::Result<void> check_writable() const {
    return writable ? millrace::Result<void>{}
                    : millrace::library::check_writable(millrace::kOffsetsTopic);
  }

  const std::shared_ptr<millrace::library::Node> node;
  const millrace::PartitionId id;
  const bool writable;
  /// The bulletin's version at which this node was last seen to lead it, and below that its shard.
  std::atomic<uint64_t> route{0};
};

namespace millrace::library {

constexpr int32_t kDefaultTimeoutMs = 30'000;

millrace_result out_of_resources(const std::exception& failure) noexcept;

/// Puts pthread_cancel() off, since a shard may be about to write to the caller's stack.
class Uncancellable {
 public:
  Uncancellable() { ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  Uncancellable(const Uncancellable&) = delete;
  Uncancellable& operator=(const Uncancellable&) = delete;
  ~Uncancellable() { ::pthread_setcancelstate(before_, &before_); }

 private:
  int before_ = 0;
};

/// Runs the body of a function, which yields an Outcome or a millrace_result.
template <class Body>
millrace_result guarded(const Body& body) noexcept {
  const Uncancellable uncancellable;
  try {
    if constexpr (std::is_same_v<decltype(body()), Outcome>) {
      return body().to_result();
    } else {
      return body();
    }
  } catch (const std::exception& failure) {
    return out_of_resources(failure);
  }
}

/// The same for a call that a shard completes. `start` hands it over, or yields a refusal.
template <class Start>
millrace_result drive(const millrace_then* then, const Start& start) noexcept {
  return guarded([&] {
    Caller caller(then);
    Outcome outcome = caller.prepare();
    if (outcome) {
      outcome = start(caller);
    }
    return outcome ? caller.accepted() : outcome.to_result();
  });
}

Outcome hand_to(Desk& desk, const Caller& caller, Desk::Work work);

/// Has the partition's shard do `work`, and adds where the partition is to the outcome.
Outcome hand_to_leader(millrace_partition& partition, const Caller& caller, Desk::Work work);

Error null_argument(std::string_view name);

Result<void> require(const auto* pointer, std::string_view name) {
  return pointer != nullptr ? Result<void>{} : null_argument(name);
}

/// Refuses a handle that is null, or whose engine is closed.
template <class Handle>
Result<void> check_open(const Handle* handle) {
  MR_TRY(require(handle, "the handle"));
  return handle->node->is_closed() ? engine_closed() : Result<void>{};
}

template <class T>
Result<std::span<const T>> array_of(const T* items, size_t count, std::string_view name) {
  if (count > 0) {
    MR_TRY(require(items, name));
  }
  return std::span(items, count);
}

/// The options, or the defaults. It refuses those that a later release would understand.
template <class Options>
Result<Options> options_of(const Options* given) {
  if (given != nullptr && !std::ranges::all_of(given->reserved, std::logical_not())) {
    return Error{
        ErrorCode::kUnsupported,
        "a reserved field of the options is not zero; clear it, or use a later libmillrace"};
  }
  return given != nullptr ? *given : Options{};
}

}  // namespace millrace::library
