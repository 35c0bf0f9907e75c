#include "cli/doctor/write_probe.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "core/base/bytes.h"

namespace millrace::doctor {
namespace {

constexpr size_t kProbeBlocks = 128;

struct alignas(kBlockBytes) ProbeBytes {
  std::byte bytes[kProbeBlocks * kBlockBytes];
};

Result<void> write_synced(const Descriptor& file, iovec part, size_t position) {
  const ssize_t written = ::pwritev2(file.get(), &part, 1, static_cast<off_t>(position), RWF_DSYNC);
  if (written != static_cast<ssize_t>(part.iov_len)) {
    return system_error(written < 0 ? errno : ENOSPC, "cannot make a synced write");
  }
  return {};
}

}  // namespace

Result<std::vector<Duration>> time_synced_writes(const Descriptor& file, Duration time) {
  const Instant deadline = std::chrono::steady_clock::now() + time;
  const auto buffer = std::make_unique<ProbeBytes>();
  std::ranges::fill(buffer->bytes, std::byte{0x5a});  // Some drives do not store zeros.
  if (::fallocate(file.get(), 0, 0, sizeof(ProbeBytes)) != 0) {
    return system_error(errno, "cannot reserve space");
  }
  MR_TRY(write_synced(file, {buffer->bytes, sizeof(ProbeBytes)}, 0));

  std::vector<Duration> times;
  Instant now = std::chrono::steady_clock::now();
  do {
    const Instant start = now;
    MR_TRY(write_synced(file, {buffer->bytes, kBlockBytes}, times.size() * kBlockBytes));
    now = std::chrono::steady_clock::now();
    times.push_back(now - start);
  } while (times.size() < kProbeBlocks && now < deadline);
  std::ranges::sort(times);
  return times;
}

}  // namespace millrace::doctor
