#include "bench/load/shard_load.h"

namespace millrace::bench {

ShardLoad::ShardLoad(Dialer& dialer, size_t shard_count, const Stage& stage, const Deck& deck,
                     Logbook& logbook)
    : dialer_(dialer),
      shard_count_(shard_count),
      stage_(stage),
      logbook_(logbook),
      maker_(deck),
      producing_(dialer.shard().scheduler),
      consuming_(dialer.shard().scheduler) {}

Task<Result<void>> ShardLoad::connect() {
  // Clients are dealt out in turn, producers first, so spare shards go to the consumers.
  const Workload& workload = stage_.workload;
  const size_t clients = workload.producers + workload.consumers;
  for (size_t client = dialer_.shard().id.value; client < clients; client += shard_count_) {
    if (client < workload.producers) {
      MR_CO_TRY(co_await connect_producer(client));
    } else {
      const size_t number = client - workload.producers;
      MR_CO_TRY(co_await connect_consumer(number));
    }
  }
  co_return Result<void>{};
}

Task<Result<void>> ShardLoad::connect_producer(size_t number) {
  const std::vector<Leader>& leaders = stage_.topic.leaders;
  const size_t teams = stage_.workload.teams(leaders.size());
  for (size_t index = number % teams; index < leaders.size(); index += teams) {
    auto connection = co_await dialer_.connect(leaders[index].endpoint);
    MR_CO_TRY(connection);
    const Seat seat{number, teams, leaders[index].partitions};
    producers_.push_back(std::make_unique<Producer>(dialer_, std::move(*connection), stage_, seat,
                                                    maker_, logbook_));
  }
  co_return Result<void>{};
}

// The partitions are lined up by leader and cut into equal runs, so as many consumers as there are
// leaders get one leader each.
Task<Result<void>> ShardLoad::connect_consumer(size_t number) {
  size_t place = 0;
  for (const Leader& leader : stage_.topic.leaders) {
    std::vector<PartitionIndex> partitions;
    for (const PartitionIndex partition : leader.partitions) {
      if (place++ * stage_.workload.consumers / stage_.workload.partitions == number) {
        partitions.push_back(partition);
      }
    }
    if (partitions.empty()) {
      continue;
    }
    auto connection = co_await dialer_.connect(leader.endpoint);
    MR_CO_TRY(connection);
    consumers_.push_back(
        std::make_unique<Consumer>(dialer_, std::move(*connection), stage_, partitions, logbook_));
  }
  co_return Result<void>{};
}

Task<> ShardLoad::start(Instant start) {
  logbook_.begin_measuring(dialer_.shard().clock.now());
  for (const auto& consumer : consumers_) {
    consuming_.spawn(supervise(consumer->run(), !stage_.read_until.empty()));
  }
  for (const auto& producer : producers_) {
    producing_.spawn(supervise(producer->send_requests(start), false));
    producing_.spawn(supervise(producer->read_replies(), !stage_.quotas.empty()));
  }
  co_return;
}

Task<> ShardLoad::supervise(Task<Result<void>> client, bool is_work) {
  if (is_work) {
    logbook_.begin_work();
  }
  const Result<void> outcome = co_await client;
  if (!outcome && logbook_.outcome()) {
    logbook_.note_failure(outcome.error());
    for (const auto& producer : producers_) {
      producer->abort();
    }
    for (const auto& consumer : consumers_) {
      consumer->abort();
    }
  }
  if (is_work) {
    logbook_.finish_work();
  }
}

Task<> ShardLoad::end_warmup() {
  logbook_.end_warmup(dialer_.shard().clock.now());
  co_return;
}

Task<> ShardLoad::stop_producers() {
  logbook_.end_measuring(dialer_.shard().clock.now());
  for (const auto& producer : producers_) {
    producer->stop();
  }
  co_return;
}

Task<> ShardLoad::drain_producers() {
  co_await producing_.drain();
}

Task<> ShardLoad::finish(bool reads_rest) {
  for (const auto& consumer : consumers_) {
    if (reads_rest) {
      consumer->finish();
    } else {
      consumer->stop();
    }
  }
  co_await consuming_.drain();
  producers_.clear();
  consumers_.clear();
}

}  // namespace millrace::bench
