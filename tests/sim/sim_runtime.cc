#include "tests/sim/sim_runtime.h"

#include <algorithm>

#include "tests/sim/sim_disk.h"
#include "tests/sim/sim_network.h"

namespace millrace::sim {

class SimRuntime::Shard final : public Actor, public Offload {
 public:
  Shard(SimRuntime& runtime, Filesystem& files, ShardId id, size_t memory_bytes)
      : Actor(runtime.world_),
        paused_(runtime.paused_),
        scheduler_(world()),
        mailbox_(runtime.mesh_, id, metrics_),
        buffers_(memory_bytes),
        random_(world().random().next()),
        disk_(*this, files, metrics_),
        network_(*this, runtime.host_, metrics_),
        context_{id,    scheduler_, mailbox_, buffers_, world(),        random_,
                 disk_, network_,   *this,    metrics_, runtime.logger_} {}

  [[nodiscard]] ShardContext& context() { return context_; }

  Task<> run(const std::function<void()>& call) override {
    co_await latency();
    call();
  }
  [[nodiscard]] bool is_behind() const override { return false; }

 private:
  [[nodiscard]] Instant next_turn() override {
    if (paused_) {
      return kNever;
    }
    if (mailbox_.has_arrivals() || mailbox_.has_backlog()) {
      return Instant::min();
    }
    return std::min(completions().next_deadline(), scheduler_.next_deadline());
  }

  void take_turn() override {
    completions().run();
    mailbox_.deliver();
    scheduler_.run();
    mailbox_.flush();
  }

  const bool& paused_;
  Metrics metrics_;
  Scheduler scheduler_;
  Mailbox mailbox_;
  BufferPool buffers_;
  SeededRandom random_;
  SimDisk disk_;
  SimNetwork network_;
  ShardContext context_;
};

namespace {

Detached run_in_next_turn(Scheduler& scheduler, const Task<>& task, bool& finished) {
  co_await scheduler.yield();
  co_await task;
  finished = true;
}

}  // namespace

SimRuntime::SimRuntime(World& world, Filesystem& files, SimOptions options)
    : world_(world),
      host_(world.internet().add_host()),
      logger_([this, log = std::move(options.log)](LogLevel level, std::string_view line) {
        if (log) {
          log(level, line);
        }
        if (level >= LogLevel::kWarning) {
          complaints_.emplace_back(line);
        }
      }),
      mesh_(options.shard_count) {
  for (uint32_t id = 0; id < options.shard_count; ++id) {
    shards_.push_back(
        std::make_unique<Shard>(*this, files, ShardId{id}, options.shard_memory_bytes));
    contexts_.push_back(&shards_.back()->context());
  }
}

SimRuntime::~SimRuntime() = default;

uint64_t SimRuntime::total(Counter Metrics::* counter) const {
  uint64_t sum = 0;
  for (const ShardContext* const context : contexts_) {
    sum += (context->metrics.*counter).value();
  }
  return sum;
}

void SimRuntime::sever(Death death) {
  world_.internet().sever(host_, death);
  resume();
}

void SimRuntime::run(Task<> task) {
  require(!paused_, "a paused runtime is given a task", "block_on()");
  bool finished = false;
  run_in_next_turn(shard().scheduler, task, finished);
  world_.run_until([&] { return finished; });
}

}  // namespace millrace::sim
