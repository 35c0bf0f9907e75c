#pragma once

#include "core/io/network.h"
#include "core/io/uring/blocking_calls.h"
#include "core/io/uring/uring_socket.h"

namespace millrace {

class UringNetwork final : public Network {
 public:
  UringNetwork(const SocketServices& services, BlockingCalls& blocking)
      : ring_(services.ring), blocking_(blocking), services_(services) {}

  Task<Result<std::unique_ptr<Listener>>> listen(Endpoint endpoint, int backlog) override;
  std::unique_ptr<Dialer> dialer() override;
  std::unique_ptr<Socket> adopt(Accepted connection) override;
  Result<std::unique_ptr<Socket>> borrow(int descriptor) override;
  std::unique_ptr<Readiness> watch(int descriptor) override;

 private:
  Ring& ring_;
  BlockingCalls& blocking_;
  SocketServices services_;
};

}  // namespace millrace
