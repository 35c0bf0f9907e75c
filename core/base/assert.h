#pragma once

namespace millrace {

[[noreturn]] void assertion_failed(const char* condition, const char* file, int line);

}  // namespace millrace

/// Stops the process on a bug of ours, in every build. Bytes from a client or a disk never reach
/// an assertion: they get an Error.
#define MR_ASSERT(condition)                            \
  (__builtin_expect(static_cast<bool>(condition), true) \
       ? void()                                         \
       : ::millrace::assertion_failed(#condition, __FILE__, __LINE__))
