#include "core/io/uring/reactor.h"

#include <sched.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <vector>

namespace millrace {
namespace {

/// On a CPU with a busy shard the thread then gets a tenth of the time.
void give_way_to_shards(const std::vector<int>& allowed) {
  constexpr int kNiceness = 10;
  ::prctl(PR_SET_NAME, "computing");
  ::setpriority(PRIO_PROCESS, 0, ::getpriority(PRIO_PROCESS, 0) + kNiceness);
  cpu_set_t cpus{};
  for (const int cpu : allowed) {
    CPU_SET(cpu, &cpus);
  }
  ::sched_setaffinity(0, sizeof(cpus), &cpus);
}

}  // namespace

Result<std::unique_ptr<Reactor>> Reactor::create(const Options& options, Mesh& mesh,
                                                 const Logger& logger) {
  // A thread inherits its name, and only the shard itself is to be called "shard-N".
  ::prctl(PR_SET_NAME, fmt::format("blocking-{}", options.id.value).c_str());
  ::prctl(PR_SET_TIMERSLACK, 1);  // Otherwise every timer may fire 50 microseconds late.
  cpu_set_t cpus{};
  CPU_SET(options.cpu, &cpus);
  if (::sched_setaffinity(0, sizeof(cpus), &cpus) != 0) {
    return make_error(ErrorCode::kInvalidArgument,
                      "this process may not run on CPU {}; leave it out of --cpus", options.cpu);
  }

  auto ring = Ring::create(options.worker_cpus, options.submitter_cpu);
  MR_TRY(ring);
  auto polled_ring = options.polls_drives ? Ring::create_polled() : std::unique_ptr<Ring>();
  MR_TRY(polled_ring);
  std::array events{Descriptor(::eventfd(0, EFD_CLOEXEC)), Descriptor(::eventfd(0, EFD_CLOEXEC))};
  if (!std::ranges::all_of(events, &Descriptor::valid)) {
    return system_error(errno, "cannot make an eventfd");
  }
  std::unique_ptr<Reactor> reactor(new Reactor(options, std::move(*ring), std::move(*polled_ring),
                                               std::move(events), mesh, logger));
  ::prctl(PR_SET_NAME, fmt::format("shard-{}", options.id.value).c_str());
  return reactor;
}

Reactor::Reactor(const Options& options, std::unique_ptr<Ring> ring,
                 std::unique_ptr<Ring> polled_ring, std::array<Descriptor, 2> events, Mesh& mesh,
                 const Logger& logger)
    : spin_(options.spin),
      ring_(std::move(ring)),
      polled_ring_(std::move(polled_ring)),
      mailbox_(mesh, options.id, metrics_),
      buffers_(options.memory_bytes),
      blocking_(*ring_, scheduler_, std::move(events[0])),
      computing_(*ring_, scheduler_, std::move(events[1]),
                 std::bind_front(give_way_to_shards, std::vector(options.worker_cpus.begin(),
                                                                 options.worker_cpus.end()))),
      drives_(scheduler_, options.io_depth),
      pipes_(options.pipes_max),
      context_{.id = options.id,
               .scheduler = scheduler_,
               .mailbox = mailbox_,
               .buffers = buffers_,
               .clock = clock_,
               .random = random_,
               .disk = disk_,
               .network = network_,
               .offload = computing_,
               .metrics = metrics_,
               .logger = logger} {}

void Reactor::run(std::span<const std::unique_ptr<Reactor>> peers) {
  while (!stopping_) {
    if (polled_ring_ && polled_ring_->has_operations()) {
      ring_->poll();  // No sleep, since nothing would wake the shard for these.
      polled_ring_->poll_drives();
      polled_ring_->deliver();
    } else {
      await_work();
    }
    ring_->deliver();
    mailbox_.deliver();
    scheduler_.run();
    for (const ShardId id : mailbox_.flush()) {
      Reactor& peer = *peers[id.value];
      if (peer.asleep_.load() && peer.asleep_.exchange(false)) {
        ring_->launch(io_uring_prep_msg_ring, peer.ring_->descriptor(), 0U, __u64{0}, 0U);
      }
    }
  }
  ring_->hand_over();  // The last wake-ups name the peers' rings, which are about to be closed.
}

void Reactor::await_work() {
  const Instant deadline = scheduler_.next_deadline();
  const bool busy =
      deadline == Instant::min() || mailbox_.has_backlog() || ring_->has_completions() ||
      (spin_ > Duration::zero() && spin_until(std::min(deadline, clock_.now() + spin_)));
  if (busy) {
    ring_->poll();
    return;
  }

  asleep_.store(true);
  if (mailbox_.has_arrivals()) {
    ring_->poll();
  } else if (deadline == kNever) {
    ring_->wait(Duration::max());
  } else {
    ring_->wait(std::max(deadline - clock_.now(), Duration::zero()));
  }
  asleep_.store(false, std::memory_order_relaxed);
}

bool Reactor::spin_until(Instant limit) {
  ring_->poll();
  while (!ring_->has_completions() && !mailbox_.has_arrivals()) {
    if (clock_.now() >= limit) {
      return false;
    }
  }
  return true;
}

}  // namespace millrace
