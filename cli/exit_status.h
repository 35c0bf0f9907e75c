#pragma once

#include <cstdio>
#include <string_view>

#include "core/base/logger.h"
#include "core/base/result.h"

namespace millrace {

constexpr int kExitSuccess = 0;
constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;

/// Prints `message` as one line on stderr, and returns `exit_code`.
[[nodiscard]] inline int fail(int exit_code, std::string_view message) {
  std::fprintf(stderr, "error: %s\n", printable(message).c_str());
  return exit_code;
}

/// Prints the error too, if there is one.
[[nodiscard]] inline int exit_code_of(const Result<void>& outcome) {
  if (outcome) {
    return kExitSuccess;
  }
  const Error& error = outcome.error();
  return fail(error.code == ErrorCode::kInvalidArgument ? kExitUsage : kExitFailure, error.message);
}

/// Like fail(), for something that does not end the command.
inline void warn(std::string_view message) {
  std::fprintf(stderr, "warning: %s\n", printable(message).c_str());
}

}  // namespace millrace
