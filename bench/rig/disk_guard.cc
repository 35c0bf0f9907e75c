#include "bench/rig/disk_guard.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <thread>

#include "core/base/bytes.h"
#include "core/io/interruption.h"

namespace millrace::bench {
namespace {

constexpr uint64_t kFreeBytesMin = kGiB;
constexpr uint64_t kRoomBytesMin = 64 * kMiB;
constexpr uint64_t kReserveBytesMax = 4 * kGiB;
constexpr auto kReclaimPause = std::chrono::milliseconds(100);
constexpr int kReclaimPausesMax = 100;

Result<uint64_t> free_bytes_in(const std::string& directory) {
  struct statvfs status{};
  if (statvfs(directory.c_str(), &status) != 0) {
    return system_error(errno, fmt::format("cannot use --data-dir {}", directory));
  }
  return status.f_bavail * status.f_frsize;
}

Error too_full(const std::string& directory, uint64_t free_bytes) {
  return make_error(ErrorCode::kNoSpace,
                    "only {} MiB are free in {}: make room, or choose another --data-dir",
                    free_bytes / kMiB, directory);
}

}  // namespace

Result<DiskGuard> DiskGuard::watch(const std::vector<std::string>& directories,
                                   std::optional<uint64_t> bytes_max) {
  DiskGuard guard;
  for (const std::string& directory : directories) {
    const auto free_bytes = free_bytes_in(directory);
    MR_TRY(free_bytes);
    if (*free_bytes < kFreeBytesMin) {
      return too_full(directory, *free_bytes);
    }
    const uint64_t half = *free_bytes / 2;
    guard.allowances_.push_back(
        {directory, bytes_max.value_or(half), std::min(half, kReserveBytesMax), *free_bytes});
  }
  return guard;
}

Result<void> DiskGuard::begin_run() {
  for (Allowance& each : allowances_) {
    each.free_bytes = free_bytes_in(each.directory).value_or(0);
    if (each.free_bytes < each.reserve_bytes + kRoomBytesMin) {
      return make_error(
          ErrorCode::kNoSpace,
          "{} has no room for a run beside the broker's journals: make some, or lower "
          "--shards or journal.bytes",
          each.directory);
    }
  }
  return {};
}

bool DiskGuard::is_filling() const {
  return std::ranges::any_of(allowances_, [](const Allowance& each) {
    return free_bytes_in(each.directory).value_or(0) + each.room_bytes() < each.free_bytes;
  });
}

uint64_t DiskGuard::room_bytes() const {
  return allowances_.empty()
             ? UINT64_MAX
             : std::ranges::min(allowances_, {}, &Allowance::room_bytes).room_bytes();
}

void DiskGuard::await_reclaim() const {
  const auto is_short = [](const Allowance& each) {
    return free_bytes_in(each.directory).value_or(0) + (each.room_bytes() / 2) < each.free_bytes;
  };
  for (int pause = 0;
       pause < kReclaimPausesMax && !interrupted() && std::ranges::any_of(allowances_, is_short);
       ++pause) {
    std::this_thread::sleep_for(kReclaimPause);
  }
}

}  // namespace millrace::bench
