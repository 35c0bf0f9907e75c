#include "library/waves.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>

namespace millrace::library {
namespace {

constexpr uint32_t kCallersPerWave = 32;

}  // namespace

Waves::Wave Waves::join(const Caller& caller) {
  return caller.blocks() ? Wave(joined_++ / kCallersPerWave % wakes_.size()) : std::nullopt;
}

// Not std::atomic::wait(), which spins first: there may be far more callers than CPUs.
void Waves::sleep_until_done(Wave wave, const Caller& caller) {
  if (!wave) {
    return;
  }
  std::atomic<uint32_t>& wakes = wakes_[*wave];
  for (uint32_t seen = wakes; !caller.is_done(); seen = wakes) {
    ::syscall(SYS_futex, &wakes, FUTEX_WAIT_PRIVATE, seen, nullptr);
  }
}

void Waves::wake_marked() {
  for (; marked_ != 0; marked_ &= marked_ - 1) {
    std::atomic<uint32_t>& wakes = wakes_[std::countr_zero(marked_)];
    ++wakes;
    ::syscall(SYS_futex, &wakes, FUTEX_WAKE_PRIVATE, INT32_MAX);
  }
}

}  // namespace millrace::library
