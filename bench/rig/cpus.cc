#include "bench/rig/cpus.h"

#include <algorithm>
#include <fstream>
#include <map>

namespace millrace::bench {
namespace {

bool contains(std::span<const int> cpus, int cpu) {
  return std::ranges::find(cpus, cpu) != cpus.end();
}

/// Every core's first thread comes before any second one.
std::vector<int> threads_of(const Cores& cores) {
  std::vector<int> cpus;
  for (size_t rank = 0, before = SIZE_MAX; std::exchange(before, cpus.size()) != cpus.size();
       ++rank) {
    for (const std::vector<int>& core : cores) {
      if (rank < core.size()) {
        cpus.push_back(core[rank]);
      }
    }
  }
  return cpus;
}

/// The cores that `taken` leaves alone, or else the threads that it leaves, or else all.
std::vector<int> others(const Cores& cores, std::span<const int> taken) {
  const auto is_taken = [&](int cpu) { return contains(taken, cpu); };
  Cores whole = cores;
  std::erase_if(whole,
                [&](const std::vector<int>& core) { return std::ranges::any_of(core, is_taken); });
  std::vector<int> left = threads_of(whole.empty() ? cores : whole);
  std::erase_if(left, is_taken);
  return left.empty() ? threads_of(cores) : left;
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

Cores cores_of(std::span<const int> cpus) {
  std::map<int, std::vector<int>> by_first_thread;
  for (const int cpu : cpus) {
    int first = cpu;
    std::ifstream(
        fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)) >>
        first;
    by_first_thread[first].push_back(cpu);
  }
  Cores cores;
  for (auto& [first, threads] : by_first_thread) {
    cores.push_back(std::move(threads));
  }
  return cores;
}

Result<CpuPlan> plan_cpus(CpuPlan request, const Cores& cores, size_t broker_cpu_count) {
  const std::vector<int> allowed = threads_of(cores);
  MR_TRY(check_allowed("--cpus", request.broker, allowed));
  MR_TRY(check_allowed("--generator-cpus", request.generator, allowed));
  if (request.broker.empty() && broker_cpu_count > 0) {
    request.broker = others(cores, request.generator);
    if (request.generator.empty()) {
      request.broker.resize(std::min(broker_cpu_count, std::max<size_t>(allowed.size() - 1, 1)));
    }
  }
  if (request.generator.empty()) {
    request.generator = others(cores, request.broker);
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
