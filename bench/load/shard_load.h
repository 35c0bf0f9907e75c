#pragma once

#include <memory>
#include <vector>

#include "bench/load/consumer.h"
#include "bench/load/producer.h"

namespace millrace::bench {

/// One generator shard's share of the clients of a stage. Its tasks run on that shard, in the order
/// of their declaration. The first failure of a client stops the others.
class ShardLoad {
 public:
  /// The references must outlive it.
  ShardLoad(Dialer& dialer, size_t shard_count, const Stage& stage, const Deck& deck,
            Logbook& logbook);

  /// After a failure, go straight to finish().
  Task<Result<void>> connect();
  Task<> start(Instant start);
  Task<> end_warmup();
  Task<> stop_producers();
  Task<> drain_producers();
  /// Once every shard's producers have drained. The consumers may first read what is left.
  Task<> finish(bool reads_rest);

 private:
  Task<Result<void>> connect_producer(size_t number);
  Task<Result<void>> connect_consumer(size_t number);
  /// The stage waits for the client if `is_work`.
  Task<> supervise(Task<Result<void>> client, bool is_work);

  Dialer& dialer_;
  size_t shard_count_;
  const Stage& stage_;
  Logbook& logbook_;
  BatchMaker maker_;
  std::vector<std::unique_ptr<Producer>> producers_;
  std::vector<std::unique_ptr<Consumer>> consumers_;
  Gate producing_;
  Gate consuming_;
};

}  // namespace millrace::bench
