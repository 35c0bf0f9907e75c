#pragma once

#include "library/lender.h"

namespace millrace::library {

/// A caller's socket.
struct Destination {
  int socket = -1;
  int32_t timeout_ms = 0;
};

/// As millrace_send() and millrace_send_loan(), on the lender's shard.
Task<Outcome> send_range(Home home, Lender& lender, PartitionId id, millrace_range range,
                         Destination destination);
Task<Outcome> send_loan(Home home, Lender& lender, std::unique_ptr<millrace_loan> loan,
                        Destination destination);

}  // namespace millrace::library
