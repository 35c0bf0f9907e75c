#include "core/io/uring/uring_runtime.h"

#include <sched.h>
#include <sys/eventfd.h>

#include <atomic>
#include <cerrno>
#include <latch>
#include <optional>
#include <system_error>
#include <thread>

#include "core/io/descriptor_plan.h"
#include "core/io/uring/polling_check.h"
#include "core/io/uring/reactor.h"
#include "core/settings/settings.h"
#include "core/settings/units.h"

namespace millrace {
namespace {

Task<> stop_shard(Reactor& reactor) {
  reactor.stop();
  co_return;
}

std::optional<int> submitter_cpu(const RuntimeOptions& options, ShardId id) {
  if (options.io_poll != IoPoll::kSubmissions) {
    return std::nullopt;
  }
  const size_t count = options.cpus.size();
  return count > options.shard_count
             ? options.cpus[options.shard_count + id.value % (count - options.shard_count)]
             : options.cpus[(id.value + 1) % count];
}

class UringRuntime final : public Runtime {
 public:
  UringRuntime(RuntimeOptions options, Descriptor doorbell, const Logger& logger)
      : options_(std::move(options)),
        logger_(logger),
        doorbell_(std::move(doorbell)),
        mesh_(options_.shard_count),
        reactors_(options_.shard_count),
        failures_(options_.shard_count),
        created_(static_cast<ptrdiff_t>(options_.shard_count) + 1),
        stopped_(static_cast<ptrdiff_t>(options_.shard_count)) {
    for (uint32_t id = 0; id < options_.shard_count; ++id) {
      start_thread(ShardId{id});
    }
    created_.arrive_and_wait();
    if (outcome()) {
      for (const auto& reactor : reactors_) {
        contexts_.push_back(&reactor->context());
      }
    }
  }

  // The doorbell with no task behind it stops the shards; threads_ then joins them.
  ~UringRuntime() override { eventfd_write(doorbell_.get(), 1); }

  [[nodiscard]] Result<void> outcome() const {
    for (const std::optional<Error>& failure : failures_) {
      if (failure) {
        return *failure;
      }
    }
    return {};
  }

  [[nodiscard]] Shards shards() const override { return contexts_; }

 private:
  void run(Task<> task) override {
    posted_.store(&task);
    eventfd_write(doorbell_.get(), 1);
    posted_.wait(&task);
  }

  void start_thread(ShardId id) {
    try {
      threads_.emplace_back([this, id] { shard_main(id); });
    } catch (const std::system_error&) {
      failures_[id.value] = thread_error();
      created_.count_down();
      stopped_.count_down();
    }
  }

  void shard_main(ShardId id) {
    const Reactor::Options options{
        .id = id,
        .cpu = options_.cpus[id.value % options_.cpus.size()],
        .worker_cpus = options_.cpus,
        .memory_bytes = options_.memory_bytes / options_.shard_count,
        .spin = options_.spin,
        .io_depth = options_.io_depth,
        .pipes_max = DescriptorPlan::for_shards(options_.shard_count).pipes_per_shard,
        .submitter_cpu = submitter_cpu(options_, id),
        .polls_drives = options_.io_poll == IoPoll::kCompletions};
    std::unique_ptr<Reactor>& reactor = reactors_[id.value];
    try {
      if (auto created = Reactor::create(options, mesh_, logger_)) {
        reactor = std::move(*created);
      } else {
        failures_[id.value] = created.error();
      }
    } catch (const std::system_error&) {  // Of its helper thread.
      failures_[id.value] = thread_error();
    }
    created_.arrive_and_wait();

    if (outcome()) {
      if (id == ShardId{0}) {
        answer_doorbell(*reactor);
      }
      reactor->run(reactors_);
    }
    stopped_.arrive_and_wait();  // Until then a peer may still be waking this shard.
    reactor.reset();
  }

  Detached answer_doorbell(Reactor& first) {
    while (true) {
      eventfd_t rings = 0;
      Operation read(first.ring());
      io_uring_prep_read(read.sqe(), doorbell_.get(), &rings, sizeof(rings), 0);
      const int result = co_await read;
      MR_ASSERT(result == sizeof(rings));
      Task<>* const posted = posted_.load();
      if (posted == nullptr) {
        break;
      }
      {
        const Task<> task = std::move(*posted);  // Its arguments must die on this shard.
        co_await task;
      }
      posted_.store(nullptr);
      posted_.notify_one();
    }

    for (size_t id = 1; id < reactors_.size(); ++id) {
      const ShardId other = reactors_[id]->context().id;
      Task<> stop = stop_shard(*reactors_[id]);
      co_await first.context().mailbox.run_on(other, std::move(stop));
    }
    first.stop();
  }

  RuntimeOptions options_;
  const Logger& logger_;
  Descriptor doorbell_;
  std::atomic<Task<>*> posted_{nullptr};
  Mesh mesh_;
  std::vector<std::unique_ptr<Reactor>> reactors_;
  std::vector<std::optional<Error>> failures_;
  std::vector<ShardContext*> contexts_;
  std::latch created_;
  std::latch stopped_;
  std::vector<std::jthread> threads_;
};

}  // namespace

RuntimeOptions RuntimeOptions::from(const Settings& settings) {
  const std::string_view poll = settings.text(Setting::kIoPoll);
  return {.cpus = parse_cpu_list(settings.text(Setting::kCpus)).value(),
          .shard_count = static_cast<size_t>(settings.number(Setting::kShards)),
          .memory_bytes = static_cast<size_t>(settings.number(Setting::kMemory)),
          .spin = std::chrono::microseconds(settings.number(Setting::kPollSpinUs)),
          .io_depth = static_cast<size_t>(settings.number(Setting::kIoDepth)),
          .io_poll = poll == "sqpoll"   ? IoPoll::kSubmissions
                     : poll == "iopoll" ? IoPoll::kCompletions
                                        : IoPoll::kOff,
          .directories = settings.directories()};
}

std::vector<int> allowed_cpus() {
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof(allowed), &allowed);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) {
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

Result<std::unique_ptr<Runtime>> start_uring_runtime(RuntimeOptions options, const Logger& logger) {
  if (options.cpus.empty()) {
    options.cpus = allowed_cpus();
  }
  if (options.shard_count == 0) {
    options.shard_count = options.cpus.size();
  }
  if (options.memory_bytes == 0) {
    options.memory_bytes = options.shard_count * kDefaultShardMemoryBytes;
  }
  if (options.memory_bytes < options.shard_count * kShardMemoryBytesMin) {
    return make_error(
        ErrorCode::kInvalidSetting,
        "memory is too small: give at least {} MiB for {} shards, or use fewer --shards",
        options.shard_count * kShardMemoryBytesMin / kMiB, options.shard_count);
  }
  if (options.io_poll == IoPoll::kCompletions) {
    for (const std::string& directory : options.directories) {
      MR_TRY(check_polling(directory));
    }
  }
  if (options.io_poll == IoPoll::kSubmissions && options.cpus.size() < 2 * options.shard_count) {
    logger.warn(
        "io.poll=sqpoll is slow unless each shard's kernel thread has a CPU to itself; give --cpus "
        "twice as many as --shards");
  }
  Descriptor doorbell(::eventfd(0, EFD_CLOEXEC));
  if (!doorbell.valid()) {
    return system_error(errno, "cannot make an eventfd");
  }
  auto runtime = std::make_unique<UringRuntime>(std::move(options), std::move(doorbell), logger);
  MR_TRY(runtime->outcome());
  return std::unique_ptr<Runtime>(std::move(runtime));
}

}  // namespace millrace
