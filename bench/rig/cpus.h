#pragma once

#include <sched.h>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "core/base/result.h"

namespace millrace::bench {

/// Who runs where. In a request, an empty list means "choose for me".
struct CpuPlan {
  std::vector<int> broker;
  std::vector<int> generator;

  [[nodiscard]] bool overlaps() const;
};

/// The CPUs that are threads of each physical core.
using Cores = std::vector<std::vector<int>>;

Cores cores_of(std::span<const int> cpus);

/// Keeps the two on different cores where there is room, and else on different threads. A broker
/// that is not placed gets the CPUs that the generator leaves or, if neither is placed, one thread
/// each of the first `broker_cpu_count` cores; 0 leaves it unplaced.
Result<CpuPlan> plan_cpus(CpuPlan request, const Cores& cores, size_t broker_cpu_count);

/// The CPUs of node `index` of `count`. All get as many, and share one only if there are too few.
std::vector<int> share_of(std::span<const int> cpus, size_t index, size_t count);

/// Those of `allowed` on which any of the processes may run.
std::vector<int> cpus_of(std::span<const pid_t> processes, std::span<const int> allowed);

cpu_set_t cpu_set_of(std::span<const int> cpus);

/// Such as "0,1,2".
std::string cpu_list_text(std::span<const int> cpus);

}  // namespace millrace::bench
