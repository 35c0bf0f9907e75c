#pragma once

#include <map>
#include <memory>

#include "bench/workload/workload.h"
#include "cli/bench/flags.h"

namespace millrace::bench {

/// Alters workloads as flags say. Those with the same payloads share them.
class WorkloadReader {
 public:
  Result<void> alter(const Flags& flags, Workload& workload);

 private:
  Result<void> read_values(const Flags& flags, Workload& workload);

  std::map<std::pair<std::string, std::optional<size_t>>, std::shared_ptr<const Payloads>>
      payloads_;
};

}  // namespace millrace::bench
