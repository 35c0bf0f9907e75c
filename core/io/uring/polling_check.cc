#include "core/io/uring/polling_check.h"

#include <fcntl.h>
#include <liburing.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <array>
#include <cerrno>
#include <filesystem>

#include "core/base/bytes.h"
#include "core/io/descriptor.h"

namespace millrace {
namespace {

std::filesystem::path nearest_existing(const std::string& directory) {
  std::error_code failure;
  std::filesystem::path path = std::filesystem::absolute(directory, failure);
  while (!std::filesystem::exists(path, failure) && !failure && path.has_relative_path()) {
    path = path.parent_path();
  }
  return path;
}

// Only a polled request finds out. The file is empty, so the drive is not troubled.
bool filesystem_refuses_polling(const std::filesystem::path& directory) {
  const Descriptor file(::open(directory.c_str(), O_TMPFILE | O_RDWR | O_DIRECT | O_CLOEXEC, 0600));
  if (!file.valid()) {
    return errno == EINVAL || errno == EOPNOTSUPP;
  }
  io_uring ring{};
  if (io_uring_queue_init(1, &ring, IORING_SETUP_IOPOLL) < 0) {
    return false;  // The shards will fail in the same way, and say why.
  }
  alignas(kBlockBytes) std::array<std::byte, kBlockBytes> block{};
  io_uring_prep_read(io_uring_get_sqe(&ring), file.get(), block.data(), block.size(), 0);
  io_uring_cqe* completion = nullptr;
  const bool refused = io_uring_submit(&ring) == 1 && io_uring_wait_cqe(&ring, &completion) == 0 &&
                       completion->res == -EOPNOTSUPP;
  io_uring_queue_exit(&ring);
  return refused;
}

Result<void> check_poll_queues(const std::string& directory, dev_t drive,
                               const std::string& sysfs) {
  const std::string device = fmt::format("{}/dev/block/{}:{}", sysfs, major(drive), minor(drive));
  for (const char* const place : {"queue", "../queue"}) {  // A partition's is its drive's.
    const std::string path = fmt::format("{}/{}/io_poll", device, place);
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    char polls = 0;
    if (!file.valid() || ::read(file.get(), &polls, 1) != 1) {
      continue;
    }
    if (polls == '0') {
      return make_error(ErrorCode::kUnsupported,
                        "io.poll=iopoll: the drive of {} has no poll queues ({} is 0); give it "
                        "some, for NVMe by booting with nvme.poll_queues=N, or set io.poll=off",
                        directory, path);
    }
    return {};
  }
  return make_error(ErrorCode::kUnsupported,
                    "io.poll=iopoll: {} does not say whether the drive of {} has poll queues; "
                    "mount sysfs, or set io.poll=off",
                    device, directory);
}

}  // namespace

Result<void> check_polling(const std::string& directory, const std::string& sysfs) {
  const std::filesystem::path existing = nearest_existing(directory);
  struct stat status{};
  if (::stat(existing.c_str(), &status) != 0) {
    return {};
  }
  if (filesystem_refuses_polling(existing)) {
    return make_error(ErrorCode::kUnsupported,
                      "io.poll=iopoll: the filesystem of {} has no polled I/O; use ext4 or XFS, or "
                      "set io.poll=off",
                      directory);
  }
  return check_poll_queues(directory, status.st_dev, sysfs);
}

}  // namespace millrace
