#include "library/api/boundary.h"

#include <cstdio>

using millrace::library::Desk;
using millrace::library::Outcome;

Desk* millrace_partition::desk(Outcome& refusal) {
  constexpr int kShardBits = 16;
  uint64_t known = route.load(std::memory_order_relaxed);
  if (static_cast<int64_t>(known >> kShardBits) != node->bulletin().version()) {
    const auto edition = node->bulletin().latest();
    const auto topic = millrace::library::led_topic_of(edition->catalog, id);
    if (!topic) {
      refusal = located(edition->catalog, id, Outcome(topic.error()));
      return nullptr;
    }
    known = edition->version << kShardBits | (*topic)->partitions[id.index.value].owner.value;
    route.store(known, std::memory_order_relaxed);
  }
  return &node->desk({static_cast<uint16_t>(known)});
}

namespace millrace::library {
namespace {

Task<Outcome> locate_after(Home home, PartitionId id, Task<Outcome> task) {
  Outcome outcome = co_await task;
  co_return located(home.port.catalog(), id, std::move(outcome));
}

}  // namespace

millrace_result out_of_resources(const std::exception& failure) noexcept {
  millrace_result result = Outcome(MILLRACE_NO_RESOURCES, {}).to_result();
  std::snprintf(result.message, sizeof(result.message), "out of memory or threads: %s",
                failure.what());
  return result;
}

// Blocking calls are limited by the number of threads.
Outcome hand_to(Desk& desk, const Caller& caller, Desk::Work work) {
  return desk.accept(std::move(work), caller.then(),
                     caller.blocks() ? Desk::Limit::kWaived : Desk::Limit::kApplies);
}

Outcome hand_to_leader(millrace_partition& partition, const Caller& caller, Desk::Work work) {
  Outcome refusal;
  Desk* const leader = partition.desk(refusal);
  if (leader == nullptr) {
    return refusal;
  }
  return hand_to(*leader, caller, [id = partition.id, work = std::move(work)](Desk& desk) {
    return locate_after(desk.home(), id, work(desk));
  });
}

Error null_argument(std::string_view name) {
  return make_error(ErrorCode::kInvalidArgument, "{} is null", name);
}

}  // namespace millrace::library
