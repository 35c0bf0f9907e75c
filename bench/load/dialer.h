#pragma once

#include <memory>

#include "bench/load/connection.h"
#include "core/io/shard_context.h"
#include "core/runtime/gate.h"

namespace millrace::bench {

/// Opens one shard's connections, and breaks any whose broker stalls, so that nothing waits for
/// ever. Its tasks run on that shard.
class Dialer {
 public:
  Dialer(ShardContext& shard, Duration timeout)
      : shard_(shard), timeout_(timeout), stopped_(shard.scheduler), gate_(shard.scheduler) {}

  Task<> start();
  /// Every connection must be gone.
  Task<> stop();

  Task<Result<std::unique_ptr<Connection>>> connect(Endpoint broker);

  [[nodiscard]] ShardContext& shard() const { return shard_; }
  [[nodiscard]] Duration timeout() const { return timeout_; }
  /// For a request's own timeout field.
  [[nodiscard]] int32_t timeout_ms() const;

 private:
  Task<> watch();

  ShardContext& shard_;
  Duration timeout_;
  IntrusiveList<Connection> connections_;
  bool stopping_ = false;
  Signal stopped_;
  Gate gate_;
};

}  // namespace millrace::bench
