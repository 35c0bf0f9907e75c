#pragma once

#include <string>
#include <utility>

#include "core/base/result.h"
#include "library/include/millrace/millrace.h"

namespace millrace::library {

/// A millrace_result on its way to the caller, at a fifth of the size.
struct Outcome {
  Outcome() = default;
  Outcome(Error error);
  Outcome(int32_t failure, std::string cause) : code(failure), message(std::move(cause)) {}

  explicit operator bool() const { return code == MILLRACE_OK; }

  [[nodiscard]] millrace_result to_result() const;

  int32_t code = MILLRACE_OK;
  int32_t effect = MILLRACE_NOTHING_WRITTEN;
  int64_t offset = -1;
  int64_t next = -1;
  int64_t start = -1;
  int64_t end = -1;
  int64_t timestamp = -1;
  int64_t number = -1;
  uint64_t bytes = 0;
  millrace_loan* loan = nullptr;
  int32_t node = -1;
  int32_t epoch = -1;
  int32_t shard = -1;
  std::string message;
};

/// Of a change that has been tried: with the effect that its error, or the lack of one, implies.
Outcome outcome_of_change(Outcome outcome);

template <class T>
Outcome outcome_of_change(const Result<T>& result) {
  return outcome_of_change(result ? Outcome() : Outcome(result.error()));
}

Error engine_closed();

}  // namespace millrace::library
