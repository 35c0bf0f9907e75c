#include "tests/cluster/process.h"

#include "engine/shard/shard_port.h"

namespace millrace::sim {

Process::Process(World& world, ClusterStore& store, Lan& lan, Filesystem disk, Settings settings,
                 SimOptions options, Work work)
    : files(std::move(disk)),
      runtime(world, files, std::move(options)),
      link(store),
      card(lan, runtime.host()),
      world_(world),
      work_(std::move(work)),
      told_to_stop_(runtime.shard().scheduler),
      life_(runtime.shard().scheduler) {
  life_.spawn(live(std::move(settings)));
}

void Process::stop() {
  stopping_ = true;
  told_to_stop_.notify();
}

Filesystem Process::kill(Crash crash) {
  killed_ = true;
  runtime.sever(crash == Crash::kPowerCut ? Death::kPowerCut : Death::kKill);
  link.sever();
  stop();
  return files.crash_image(crash, world_.random().next());
}

void Process::set_paused(bool paused) {
  link.set_paused(paused);
  if (paused) {
    runtime.pause();
  } else {
    runtime.resume();
  }
}

Front Process::front(size_t shard) const {
  ShardContext& context = runtime.shard(shard);
  return {context, engine_->port(context.id)};
}

const Log* Process::log_of(PartitionId id) const {
  for (const Shard* const shard : shards_) {
    const Topic* const topic = shard->catalog().find(id.topic);
    if (topic != nullptr && topic->has(id.index)) {
      if (const Partition* const partition = shard->find(topic->partitions[id.index.value])) {
        return partition->log().readable() ? &partition->log() : nullptr;
      }
    }
  }
  return nullptr;
}

Task<> Process::live(Settings settings) {
  co_await runtime.shard().scheduler.yield();
  const StandIns stand_ins{.service = &link, .ports = &card};
  auto engine = co_await Engine::open(runtime.shards(), std::move(settings), stand_ins);
  if (!engine) {
    failure_ = engine.error();
    co_return;
  }
  engine_ = std::move(*engine);
  for (const ShardContext* const context : runtime.shards()) {
    shards_.push_back(&static_cast<ShardPort&>(engine_->port(context->id)).home());
  }
  const Result<void> served = co_await serve();
  shards_.clear();
  const Result<void> closed = co_await engine_->close();
  engine_.reset();
  if (!served || !closed) {
    failure_ = served ? closed.error() : served.error();
  }
}

Task<Result<void>> Process::serve() {
  const FrontAddresses address{{"PLAINTEXT", {"127.0.0.1", 9092}}};
  MR_CO_TRY(co_await engine_->announce(address));
  ShardContext& home = runtime.shard();
  Gate clients(home.scheduler);
  for (const ShardContext* const context : runtime.shards()) {
    if (work_) {
      clients.spawn(home.mailbox.run_on(context->id, work_(*this, front(context->id.value))));
    }
  }
  while (!stopping_) {
    co_await told_to_stop_.wait();
  }
  if (!killed_) {
    co_await engine_->hand_over();
  }
  closing_ = true;
  co_await clients.drain();
  co_return Result<void>{};
}

}  // namespace millrace::sim
