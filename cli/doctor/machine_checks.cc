#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "cli/doctor/checks.h"
#include "core/settings/units.h"

namespace millrace::doctor {
namespace {

Verdict check_governor(const Patient& patient) {
  const Check check{"cpu-governor"};
  std::set<std::string> governors;
  for (const int cpu : patient.cpus) {
    governors.insert(patient.files.line(
        fmt::format("/sys/devices/system/cpu/cpu{}/cpufreq/scaling_governor", cpu)));
  }
  governors.erase("");
  if (governors.empty()) {
    return check.ok("none: this kernel does not set the CPUs' frequency");
  }
  governors.erase("performance");
  if (governors.empty()) {
    return check.ok("performance");
  }
  return check.note(
      fmt::format("{}, so a CPU is slow after a pause", fmt::join(governors, " and ")),
      "`cpupower frequency-set --governor performance`");
}

/// For each NUMA node that has some of the shards' CPUs, those CPUs.
std::vector<std::vector<int>> cpus_by_node(const Patient& patient) {
  const std::string nodes = "/sys/devices/system/node";
  std::vector<std::vector<int>> groups;
  for (const std::string& name : patient.files.names_in(nodes)) {
    const std::string list = patient.files.line(fmt::format("{}/{}/cpulist", nodes, name));
    std::vector<int> cpus = parse_cpu_list(list).value_or(std::vector<int>());
    std::erase_if(cpus, [&](int cpu) { return std::ranges::count(patient.cpus, cpu) == 0; });
    if (!cpus.empty()) {
      groups.push_back(std::move(cpus));
    }
  }
  return groups;
}

Verdict check_numa(const Patient& patient) {
  const Check check{"numa"};
  const std::vector<std::vector<int>> groups = cpus_by_node(patient);
  if (groups.size() <= 1) {
    return check.ok("the shards' CPUs are on one node");
  }
  std::string found = fmt::format("the shards' CPUs are on {} nodes", groups.size());
  std::string fix = fmt::format("keep to the node of the drives and the NIC, as with --cpus {}",
                                fmt::join(groups.front(), ","));
  if (patient.files.number("/proc/sys/kernel/numa_balancing").value_or(0) != 0) {
    found += ", and the kernel moves pages between them";
    fix += "; or, since each shard places its own memory, `sysctl kernel.numa_balancing=0`";
  }
  return check.note(found, fix);
}

Verdict check_transparent_hugepages(const Patient& patient) {
  const Check check{"transparent-hugepages"};
  const std::string path = "/sys/kernel/mm/transparent_hugepage/enabled";
  const std::string modes = patient.files.line(path);
  for (const char* const mode : {"always", "madvise"}) {
    if (modes.find(fmt::format("[{}]", mode)) != std::string::npos) {
      return check.ok(fmt::format("{}, so buffers can use them", mode));
    }
  }
  return check.note("none, so direct I/O takes more CPU time",
                    modes.empty() ? "use a kernel with CONFIG_TRANSPARENT_HUGEPAGE"
                                  : fmt::format("`echo madvise > {}`", path));
}

}  // namespace

std::vector<Verdict> check_machine(const Patient& patient) {
  return {check_governor(patient), check_numa(patient), check_transparent_hugepages(patient)};
}

}  // namespace millrace::doctor
