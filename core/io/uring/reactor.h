#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <span>

#include "core/io/shard_context.h"
#include "core/io/uring/blocking_calls.h"
#include "core/io/uring/ring.h"
#include "core/io/uring/system.h"
#include "core/io/uring/uring_disk.h"
#include "core/io/uring/uring_network.h"

namespace millrace {

/// One real shard: the parts behind its ShardContext, and the loop that drives them.
class Reactor {
 public:
  struct Options {
    ShardId id;
    int cpu = 0;
    std::span<const int> worker_cpus;
    size_t memory_bytes = 0;
    Duration spin{0};
    size_t io_depth = 0;
    size_t pipes_max = 0;
    std::optional<int> submitter_cpu;  ///< Of a kernel thread that takes the submissions.
    bool polls_drives = false;
  };

  /// Pins the calling thread, which is then the only one that may run and destroy the Reactor.
  static Result<std::unique_ptr<Reactor>> create(const Options& options, Mesh& mesh,
                                                 const Logger& logger);

  [[nodiscard]] ShardContext& context() { return context_; }
  [[nodiscard]] Ring& ring() { return *ring_; }

  /// Takes turns until stop(). `peers` holds every shard, by id.
  void run(std::span<const std::unique_ptr<Reactor>> peers);

  /// From this shard's own thread. The current turn is finished, its messages included.
  void stop() { stopping_ = true; }

 private:
  Reactor(const Options& options, std::unique_ptr<Ring> ring, std::unique_ptr<Ring> polled_ring,
          std::array<Descriptor, 2> events, Mesh& mesh, const Logger& logger);

  void await_work();
  [[nodiscard]] bool spin_until(Instant limit);

  /// Set before the shard sleeps. Whoever clears it sends the wake-up.
  alignas(64) std::atomic<bool> asleep_{false};

  alignas(64) Duration spin_;
  bool stopping_ = false;
  std::unique_ptr<Ring> ring_;
  std::unique_ptr<Ring> polled_ring_;  ///< Null unless the drives are polled.
  SystemClock clock_;
  SystemRandom random_;
  Metrics metrics_;
  Scheduler scheduler_{clock_};
  Mailbox mailbox_;
  BufferPool buffers_;
  BlockingCalls blocking_;  ///< For the few calls that io_uring lacks, none on the data path.
  BlockingCalls computing_;
  DriveQueues drives_;
  UringDisk disk_{{*ring_, polled_ring_.get(), blocking_, drives_, metrics_}};
  PipePool pipes_;
  UringNetwork network_{{*ring_, pipes_, drives_, disk_, buffers_, metrics_}, blocking_};
  ShardContext context_;
};

}  // namespace millrace
