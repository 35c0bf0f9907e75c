#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "bench/load/connection.h"
#include "bench/load/security.h"
#include "core/io/shard_context.h"
#include "core/runtime/gate.h"

namespace millrace::bench {

/// Opens one shard's connections, and breaks any whose broker stalls, so that nothing waits for
/// ever. Its tasks run on that shard.
class Dialer {
 public:
  Dialer(ShardContext& shard, Duration timeout, ClientSecurity security = {})
      : shard_(shard),
        timeout_(timeout),
        security_(std::move(security)),
        stopped_(shard.scheduler),
        gate_(shard.scheduler) {}

  Task<> start();
  /// Every connection must be gone.
  Task<> stop();

  Task<Result<std::unique_ptr<Connection>>> connect(Endpoint broker);
  Task<Result<std::unique_ptr<Connection>>> connect_to_any(const std::vector<Endpoint>& brokers);

  [[nodiscard]] ShardContext& shard() const { return shard_; }
  [[nodiscard]] Duration timeout() const { return timeout_; }
  /// For a request's own timeout field.
  [[nodiscard]] int32_t timeout_ms() const;

 private:
  Task<> watch();

  ShardContext& shard_;
  Duration timeout_;
  ClientSecurity security_;
  IntrusiveList<Connection> connections_;
  bool stopping_ = false;
  Signal stopped_;
  Gate gate_;
};

}  // namespace millrace::bench
