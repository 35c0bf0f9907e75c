#pragma once

#include "core/base/metrics.h"
#include "core/io/network.h"
#include "tests/sim/internet.h"
#include "tests/sim/world.h"

namespace millrace::sim {

/// Every address is local to every runtime of the World, and "localhost" is the only name.
class SimNetwork final : public Network {
 public:
  SimNetwork(Actor& owner, HostId host, Metrics& metrics)
      : owner_(owner), host_(host), metrics_(metrics) {}

  Task<Result<std::unique_ptr<Listener>>> listen(Endpoint endpoint, int backlog) override;
  std::unique_ptr<Dialer> dialer() override;
  std::unique_ptr<Socket> adopt(Accepted connection) override;
  Result<std::unique_ptr<Socket>> borrow(int /*descriptor*/) override {
    violation("there are no descriptors here", "borrow");
  }
  std::unique_ptr<Readiness> watch(int /*descriptor*/) override {
    violation("there are no descriptors here", "watch");
  }

 private:
  Actor& owner_;
  HostId host_;
  Metrics& metrics_;
};

}  // namespace millrace::sim
