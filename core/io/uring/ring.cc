#include "core/io/uring/ring.h"

#include <sched.h>

#include <array>
#include <cerrno>
#include <thread>

#include "core/base/assert.h"

namespace millrace {
namespace {

// Recent kernels charge rings to the 8 MiB that an ordinary user may lock, so they are small. The
// kernel keeps completions that overflow.
constexpr unsigned kSubmissionEntries = 512;
constexpr unsigned kCompletionEntries = 2048;

// A short turn gets the first requests of a burst to the disk while the rest are being parsed.
constexpr unsigned kCompletionsPerTurn = 32;

constexpr unsigned kFileWorkersMax = 16;
constexpr unsigned kSpliceWorkersMax = 8;

// Completions are processed only when we ask, in a batch, instead of interrupting the shard. A ring
// with a submitting thread cannot have this, and has no need: that thread processes them.
constexpr unsigned kDeferredCompletions = IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_TASKRUN_FLAG;

// How long a submitting thread spins without work. The kernel rounds it up to its tick.
constexpr unsigned kSubmitterIdleMs = 1;
constexpr std::chrono::microseconds kHandOverPause{100};

Error setup_error(int errno_value, const io_uring_params& params) {
  Error error = system_error(errno_value, "cannot set up io_uring");
  if (errno_value == ENOMEM) {
    error.message += "; raise `ulimit -l` or use fewer --shards";
  } else if ((params.flags & IORING_SETUP_SQPOLL) != 0 && errno_value != EMFILE) {
    error.message += fmt::format(
        "; io.poll=sqpoll needs a kernel thread on CPU {}: allow it in the cpuset, `ulimit -u` and "
        "the security policy, or set io.poll=off",
        params.sq_thread_cpu);
  } else if (errno_value == EINVAL) {
    error.message += "; Linux 6.1 or later is needed";
  } else if (errno_value == EMFILE) {
    error.message += "; raise `ulimit -n`";
  } else {
    error.message +=
        "; allow it with `sysctl kernel.io_uring_disabled=0`, and in a container with a seccomp "
        "profile that permits the io_uring system calls";
  }
  return error;
}

// Anything else from io_uring_enter means that we handed it a broken ring.
void check_entered(int result) {
  MR_ASSERT(result >= 0 || result == -ETIME || result == -EINTR || result == -EAGAIN ||
            result == -EBUSY);
}

}  // namespace

Result<std::unique_ptr<Ring>> Ring::set_up(io_uring_params params) {
  params.cq_entries = kCompletionEntries;
  params.flags |= IORING_SETUP_CQSIZE | IORING_SETUP_SUBMIT_ALL | IORING_SETUP_SINGLE_ISSUER;
  io_uring handle{};
  if (const int result = io_uring_queue_init_params(kSubmissionEntries, &handle, &params);
      result < 0) {
    return setup_error(-result, params);
  }
  std::unique_ptr<Ring> ring(new Ring(handle));
  if (const int result = io_uring_register_files_sparse(&ring->ring_, kHeldFilesMax); result < 0) {
    return setup_error(-result, params);
  }
  return ring;
}

Result<std::unique_ptr<Ring>> Ring::create(std::span<const int> worker_cpus,
                                           std::optional<int> submitter_cpu) {
  io_uring_params params{.flags = kDeferredCompletions};
  if (submitter_cpu) {
    params = {.flags = IORING_SETUP_SQPOLL | IORING_SETUP_SQ_AFF,
              .sq_thread_cpu = static_cast<unsigned>(*submitter_cpu),
              .sq_thread_idle = kSubmitterIdleMs};
  }
  auto ring = set_up(params);
  if (!ring && submitter_cpu) {
    MR_TRY(set_up({.flags = kDeferredCompletions}));  // The fault may not be with polling.
  }
  MR_TRY(ring);

  cpu_set_t cpus{};
  for (const int cpu : worker_cpus) {
    CPU_SET(cpu, &cpus);
  }
  std::array limits{kFileWorkersMax, kSpliceWorkersMax};
  int result = io_uring_register_iowq_max_workers(&(*ring)->ring_, limits.data());
  if (result >= 0) {
    result = io_uring_register_iowq_aff(&(*ring)->ring_, sizeof(cpus), &cpus);
  }
  if (result < 0) {
    return setup_error(-result, params);
  }
  return ring;
}

Result<std::unique_ptr<Ring>> Ring::create_polled() {
  return set_up({.flags = kDeferredCompletions | IORING_SETUP_IOPOLL});
}

Ring::~Ring() {
  hand_over();  // The closing of files may still be queued.
  io_uring_queue_exit(&ring_);
}

io_uring_sqe* Ring::next_sqe() {
  while (io_uring_sq_space_left(&ring_) == 0) {
    check_entered(io_uring_submit(&ring_));
    check_entered(io_uring_sqring_wait(&ring_));  // Only for a kernel thread to make room.
  }
  return io_uring_get_sqe(&ring_);
}

void Ring::hand_over() {
  io_uring_submit(&ring_);
  while (has_submitter() && io_uring_sq_ready(&ring_) > 0 && io_uring_submit(&ring_) >= 0) {
    std::this_thread::sleep_for(kHandOverPause);  // The kernel has no call that waits for this.
  }
}

int Ring::hold_file(int descriptor) {
  for (unsigned slot = 0; slot < kHeldFilesMax; ++slot) {
    if (!held_files_[slot]) {
      const int result = io_uring_register_files_update(&ring_, slot, &descriptor, 1);
      held_files_[slot] = result > 0;
      return result < 0 ? result : static_cast<int>(slot);
    }
  }
  return -ENFILE;
}

void Ring::release_file(unsigned slot) {
  int none = -1;
  io_uring_register_files_update(&ring_, slot, &none, 1);
  held_files_[slot] = false;
}

void Ring::poll() {
  if (io_uring_sq_ready(&ring_) > 0 || (io_uring_cq_ready(&ring_) == 0 && has_completions())) {
    // The first makes a system call only to wake the thread, or for completions that overflowed.
    check_entered(has_submitter() ? io_uring_submit(&ring_)
                                  : io_uring_submit_and_get_events(&ring_));
  }
}

void Ring::poll_drives() {
  check_entered(io_uring_submit_and_get_events(&ring_));
}

void Ring::wait(Duration timeout) {
  if (timeout == Duration::max()) {
    check_entered(io_uring_submit_and_wait(&ring_, 1));
    return;
  }
  __kernel_timespec limit{.tv_sec = timeout.count() / std::nano::den,
                          .tv_nsec = timeout.count() % std::nano::den};
  io_uring_cqe* first = nullptr;
  check_entered(io_uring_submit_and_wait_timeout(&ring_, &first, 1, &limit, nullptr));
}

bool Ring::has_completions() const {
  return io_uring_cq_ready(&ring_) > 0 ||
         (IO_URING_READ_ONCE(*ring_.sq.kflags) & (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW)) != 0;
}

void Ring::deliver() {
  for (unsigned count = 0; count < kCompletionsPerTurn && io_uring_cq_ready(&ring_) > 0; ++count) {
    const io_uring_cqe& completion = ring_.cq.cqes[*ring_.cq.khead & ring_.cq.ring_mask];
    auto* const operation = static_cast<Operation*>(io_uring_cqe_get_data(&completion));
    const int result = completion.res;
    io_uring_cq_advance(&ring_, 1);
    if (operation != nullptr) {
      operation->result_ = result;
      operation->coroutine_.resume();
    }
  }
}

}  // namespace millrace
