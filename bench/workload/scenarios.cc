#include "bench/workload/scenarios.h"

namespace millrace::bench {

std::vector<Workload> scenarios() {
  return {
      {.name = "bulk", .batch_bytes = 256 * kKiB},
      {.name = "keyed",
       .partitions = 100,
       .producers = 100,
       .batch_bytes = 0,
       .batches_per_request = 8},
      {.name = "small", .producers = 16, .record_bytes = 100, .batch_bytes = 0},
      {.name = "wide",
       .partitions = 1000,
       .producers = 16,
       .batch_bytes = 0,
       .batches_per_request = 32},
      {.name = "latency", .consumers = 1, .batch_bytes = 4 * kKiB, .records_per_s = 8000},
      {.name = "backlog",
       .course = Course::kBacklog,
       .producers = 1,
       .consumers = 1,
       .batch_bytes = 4 * kKiB,
       .records_per_s = 4000,
       .backlog_bytes = 3'000'000'000},
      {.name = "retention",
       .course = Course::kRetention,
       .batch_bytes = 256 * kKiB,
       .duration = std::chrono::seconds(15),
       .settings = {{"segment.bytes", "16777216"}, {"retention.bytes", "16777216"}}},
      {.name = "ramp",
       .course = Course::kRamp,
       .batch_bytes = 4 * kKiB,
       .warmup = std::chrono::milliseconds(500),
       .duration = std::chrono::seconds(2)},
      {.name = "replicated",
       .partitions = 18,
       .replicas = 3,
       .producers = 18,
       .one_leader_per_producer = true,
       .batch_bytes = 4 * kKiB,
       .batches_per_request = 2},
      {.name = "replicated-latency",
       .partitions = 18,
       .replicas = 3,
       .producers = 6,
       .one_leader_per_producer = true,
       .consumers = 3,
       .batch_bytes = 4 * kKiB,
       .records_per_s = 2000},
  };
}

std::vector<Workload> brief_scenarios() {
  std::vector<Workload> workloads = scenarios();
  std::erase_if(workloads, [](const Workload& workload) { return workload.nodes() > 1; });
  for (Workload& workload : workloads) {
    workload.backlog_bytes /= 3;
    if (workload.course == Course::kRamp) {
      workload.warmup /= 2;
      workload.duration /= 2;
    } else {
      workload.duration = std::chrono::seconds(3);
    }
  }
  return workloads;
}

}  // namespace millrace::bench
