#include "core/base/result.h"

#include <cerrno>
#include <system_error>

namespace millrace {
namespace {

ErrorCode code_for(int errno_value) {
  switch (errno_value) {
    case ENOENT:
      return ErrorCode::kNotFound;
    case EEXIST:
    case ENOTEMPTY:
      return ErrorCode::kAlreadyExists;
    case EACCES:
    case EPERM:
    case EROFS:
      return ErrorCode::kPermissionDenied;
    case EAGAIN:
    case EADDRINUSE:
      return ErrorCode::kBusy;
    case ECONNREFUSED:
    case ECONNRESET:
    case ENOTCONN:
    case EPIPE:
      return ErrorCode::kClosed;
    case ETIMEDOUT:
      return ErrorCode::kTimedOut;
    case EDQUOT:
    case ENOSPC:
      return ErrorCode::kNoSpace;
    case EINVAL:
      return ErrorCode::kInvalidArgument;
    case ENOSYS:
    case EOPNOTSUPP:
      return ErrorCode::kUnsupported;
    default:
      return ErrorCode::kIo;
  }
}

}  // namespace

Error system_error(int errno_value, std::string_view action) {
  return make_error(code_for(errno_value), "{}: {}", action,
                    std::generic_category().message(errno_value));
}

Error thread_error() {
  return {ErrorCode::kNoThreads, "cannot start a thread; raise `ulimit -u` or use fewer --shards"};
}

}  // namespace millrace
