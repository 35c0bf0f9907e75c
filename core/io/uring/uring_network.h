#pragma once

#include "core/base/metrics.h"
#include "core/io/network.h"
#include "core/io/uring/blocking_calls.h"
#include "core/io/uring/drive_queues.h"
#include "core/io/uring/pipe_pool.h"
#include "core/io/uring/ring.h"

namespace millrace {

class UringNetwork final : public Network {
 public:
  UringNetwork(Ring& ring, BlockingCalls& blocking, DriveQueues& drives, Metrics& metrics)
      : ring_(ring), blocking_(blocking), drives_(drives), metrics_(metrics) {}

  Task<Result<std::unique_ptr<Listener>>> listen(Endpoint endpoint, int backlog) override;
  std::unique_ptr<Dialer> dialer() override;
  std::unique_ptr<Socket> adopt(Accepted connection) override;
  Result<std::unique_ptr<Socket>> borrow(int descriptor) override;
  std::unique_ptr<Readiness> watch(int descriptor) override;

 private:
  Ring& ring_;
  BlockingCalls& blocking_;
  DriveQueues& drives_;
  Metrics& metrics_;
  PipePool pipes_;
};

}  // namespace millrace
