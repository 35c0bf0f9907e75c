#include <fmt/format.h>
#include <liburing.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "core/io/uring/polling_check.h"
#include "core/io/uring/ring.h"
#include "core/io/uring/uring_runtime.h"

namespace millrace {
namespace {

constexpr auto kOperationsUsed = std::to_array<std::pair<int, std::string_view>>({
    {IORING_OP_ACCEPT, "accept"},     {IORING_OP_ASYNC_CANCEL, "cancel"},
    {IORING_OP_CLOSE, "close"},       {IORING_OP_CONNECT, "connect"},
    {IORING_OP_FADVISE, "fadvise"},   {IORING_OP_FALLOCATE, "fallocate"},
    {IORING_OP_FSYNC, "fsync"},       {IORING_OP_MKDIRAT, "mkdirat"},
    {IORING_OP_MSG_RING, "msg_ring"}, {IORING_OP_OPENAT, "openat"},
    {IORING_OP_POLL_ADD, "poll_add"}, {IORING_OP_READ, "read"},
    {IORING_OP_RECV, "recv"},         {IORING_OP_RENAMEAT, "renameat"},
    {IORING_OP_SEND, "send"},         {IORING_OP_SENDMSG, "sendmsg"},
    {IORING_OP_SPLICE, "splice"},     {IORING_OP_STATX, "statx"},
    {IORING_OP_TIMEOUT, "timeout"},   {IORING_OP_UNLINKAT, "unlinkat"},
    {IORING_OP_WRITEV, "writev"},
});

constexpr std::string_view kSeccompFix =
    "use a seccomp profile that permits io_uring_setup, io_uring_enter and io_uring_register";

// A filter sees a call before the kernel finds that its arguments make no sense.
bool uring_calls_are_fatal() {
  const pid_t child = ::fork();
  if (child == 0) {
    ::prctl(PR_SET_DUMPABLE, 0);  // Its death must leave no core file.
    io_uring_setup(0, nullptr);
    io_uring_enter(-1, 0, 0, 0, nullptr);
    io_uring_register(-1, IORING_REGISTER_PROBE, nullptr, 0);
    ::_exit(0);
  }
  int status = 0;
  return child > 0 && ::waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
         WTERMSIG(status) == SIGSYS;
}

Result<void> check_operations_used() {
  const std::unique_ptr<io_uring_probe, decltype(&io_uring_free_probe)> probe(io_uring_get_probe(),
                                                                              io_uring_free_probe);
  if (!probe) {
    return {};  // Setting up a ring will fail too, and say why.
  }
  std::vector<std::string_view> missing;
  for (const auto& [code, name] : kOperationsUsed) {
    if (io_uring_opcode_supported(probe.get(), code) == 0) {
      missing.push_back(name);
    }
  }
  if (!missing.empty()) {
    return make_error(ErrorCode::kUnsupported, "io_uring lacks {}; Linux 6.1 or later is needed",
                      fmt::join(missing, ", "));
  }
  return {};
}

}  // namespace

Result<void> probe_uring(size_t shard_count) {
  if (uring_calls_are_fatal()) {
    return make_error(ErrorCode::kPermissionDenied, "a process that calls io_uring is killed; {}",
                      kSeccompFix);
  }
  MR_TRY(check_operations_used());

  const std::vector<int> cpus = allowed_cpus();
  std::vector<std::unique_ptr<Ring>> rings;  // All at once, since they share the locked memory.
  while (rings.size() < shard_count) {
    auto ring = Ring::create(cpus);
    MR_TRY(ring);
    if (const int result = io_uring_enter((*ring)->descriptor(), 0, 0, 0, nullptr); result < 0) {
      const Error error = system_error(-result, "cannot submit to io_uring");
      return make_error(error.code, "{}; {}", error.message, kSeccompFix);
    }
    rings.push_back(std::move(*ring));
  }
  return {};
}

Result<void> probe_submission_polling() {
  const std::vector<int> cpus = allowed_cpus();
  MR_TRY(Ring::create(cpus, cpus.back()));
  return {};
}

Result<void> probe_completion_polling(const std::string& directory, const std::string& sysfs) {
  return check_polling(directory, sysfs);
}

}  // namespace millrace
