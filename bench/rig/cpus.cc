#include "bench/rig/cpus.h"

#include <algorithm>

namespace millrace::bench {
namespace {

bool contains(std::span<const int> cpus, int cpu) {
  return std::ranges::find(cpus, cpu) != cpus.end();
}

/// All of `allowed` if nothing would be left.
std::vector<int> others(std::span<const int> allowed, std::span<const int> taken) {
  std::vector<int> left(allowed.begin(), allowed.end());
  std::erase_if(left, [&](int cpu) { return contains(taken, cpu); });
  return left.empty() ? std::vector<int>(allowed.begin(), allowed.end()) : left;
}

Result<void> check_allowed(std::string_view flag, std::span<const int> cpus,
                           std::span<const int> allowed) {
  for (const int cpu : cpus) {
    if (!contains(allowed, cpu)) {
      return make_error(ErrorCode::kInvalidArgument,
                        "{} names CPU {}, but this process may run only on {}", flag, cpu,
                        cpu_list_text(allowed));
    }
  }
  return {};
}

}  // namespace

bool CpuPlan::overlaps() const {
  return std::ranges::any_of(broker, [&](int cpu) { return contains(generator, cpu); });
}

Result<CpuPlan> plan_cpus(CpuPlan request, std::span<const int> allowed, size_t broker_cpu_count) {
  MR_TRY(check_allowed("--cpus", request.broker, allowed));
  MR_TRY(check_allowed("--generator-cpus", request.generator, allowed));
  if (request.broker.empty() && broker_cpu_count > 0) {
    request.broker = others(allowed, request.generator);
    if (request.generator.empty()) {
      request.broker.resize(std::min(broker_cpu_count, std::max<size_t>(allowed.size() - 1, 1)));
    }
  }
  if (request.generator.empty()) {
    request.generator = others(allowed, request.broker);
  }
  return request;
}

std::vector<int> share_of(std::span<const int> cpus, size_t index, size_t count) {
  const size_t each = std::max<size_t>(cpus.size() / count, 1);
  const std::span<const int> share = cpus.subspan(index * each % cpus.size(), each);
  return {share.begin(), share.end()};
}

std::vector<int> cpus_of(std::span<const pid_t> processes, std::span<const int> allowed) {
  cpu_set_t any{};
  for (const pid_t process : processes) {
    cpu_set_t own{};
    sched_getaffinity(process, sizeof(own), &own);
    CPU_OR(&any, &any, &own);
  }
  std::vector<int> cpus(allowed.begin(), allowed.end());
  std::erase_if(cpus, [&](int cpu) { return !CPU_ISSET(cpu, &any); });
  return cpus;
}

cpu_set_t cpu_set_of(std::span<const int> cpus) {
  cpu_set_t set{};
  for (const int cpu : cpus) {
    CPU_SET(cpu, &set);
  }
  return set;
}

std::string cpu_list_text(std::span<const int> cpus) {
  std::string text;
  for (const int cpu : cpus) {
    text += fmt::format("{}{}", text.empty() ? "" : ",", cpu);
  }
  return text;
}

}  // namespace millrace::bench
