#pragma once

#include <gmock/gmock.h>

#include <optional>
#include <ostream>
#include <string_view>
#include <type_traits>

#include "core/base/ids.h"
#include "core/base/result.h"

namespace millrace {

inline void PrintTo(ErrorCode code, std::ostream* out) {
  *out << "ErrorCode " << static_cast<int>(code);
}

inline void PrintTo(const Error& error, std::ostream* out) {
  *out << testing::PrintToString(error.code) << " (" << error.message << ")";
}

template <class T>
void PrintTo(const Result<T>& result, std::ostream* out) {
  if (!result) {
    PrintTo(result.error(), out);
  } else if constexpr (std::is_void_v<T>) {
    *out << "success";
  } else {
    *out << testing::PrintToString(*result);
  }
}

template <class Tag, class Integer>
void PrintTo(const Id<Tag, Integer>& id, std::ostream* out) {
  *out << id.value;
}

/// Null for success. The matchers take a Result, or the optional Error of an Append or a Read.
template <class T>
const Error* error_in(const Result<T>& result) {
  return result ? nullptr : &result.error();
}
inline const Error* error_in(const std::optional<Error>& error) {
  return error ? &*error : nullptr;
}

// NOLINTBEGIN(readability-identifier-naming, performance-*): GoogleTest's macros and manner.
MATCHER(IsOk, "") {
  return error_in(arg) == nullptr;
}

/// A Result whose value equals or matches `value`.
MATCHER_P(IsOkAnd, value, "") {
  return arg.has_value() && testing::ExplainMatchResult(value, *arg, result_listener);
}

MATCHER_P(FailsWith, code, "") {
  const Error* const error = error_in(arg);
  return error != nullptr && error->code == code;
}

/// The message must also be one line that contains `text`.
MATCHER_P2(FailsWith, code, text, "") {
  const Error* const error = error_in(arg);
  return error != nullptr && error->code == code &&
         error->message.find(text) != std::string::npos &&
         error->message.find('\n') == std::string::npos;
}
// NOLINTEND(readability-identifier-naming, performance-*)

}  // namespace millrace
