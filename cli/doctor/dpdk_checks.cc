#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <set>

#include "bench/report/text.h"
#include "cli/doctor/checks.h"
#include "core/base/bytes.h"
#include "net/dpdk/loader.h"

namespace millrace::doctor {
namespace {

struct Nic {
  std::string address;
  std::string driver;
  std::string iommu_group;
  std::optional<uint64_t> numa_node;
};

/// Those whose driver lets DPDK use them. Mellanox's shares its device with the kernel.
std::vector<Nic> usable_nics(const KernelFiles& files) {
  const std::set<std::string> drivers{"vfio-pci", "uio_pci_generic", "igb_uio", "mlx5_core"};
  std::vector<Nic> nics;
  for (const std::string& address : files.names_in("/sys/bus/pci/devices")) {
    const std::string device = "/sys/bus/pci/devices/" + address;
    const std::string driver = files.link_name(device + "/driver");
    const bool is_network_controller = files.line(device + "/class").starts_with("0x02");
    if (is_network_controller && drivers.contains(driver)) {
      nics.push_back({address, driver, files.link_name(device + "/iommu_group"),
                      files.number(device + "/numa_node")});
    }
  }
  return nics;
}

Verdict check_no_nic(const KernelFiles& files) {
  const bool has_iommu = !files.names_in("/sys/class/iommu").empty();
  return Check{"dpdk-device"}.note(
      fmt::format("no NIC is bound to a driver for DPDK{}",
                  has_iommu ? "" : ", and there is no IOMMU"),
      fmt::format("to use DPDK, {}give it a spare NIC: `dpdk-devbind.py --bind vfio-pci ADDRESS`",
                  has_iommu ? "" : "turn the IOMMU on and "));
}

Verdict check_nic(const KernelFiles& files, const Nic& nic) {
  const Check check{"dpdk-device"};
  const std::string found =
      fmt::format("{} is bound to {}{}", nic.address, nic.driver,
                  nic.numa_node ? fmt::format(" on NUMA node {}", *nic.numa_node) : "");
  if (nic.driver != "vfio-pci") {
    return check.ok(found);
  }
  const std::string unguarded = "/dev/vfio/noiommu-" + nic.iommu_group;
  const bool lacks_iommu = ::access((files.root() + unguarded).c_str(), F_OK) == 0;
  const std::string group = lacks_iommu ? unguarded : "/dev/vfio/" + nic.iommu_group;
  if (::access((files.root() + group).c_str(), R_OK | W_OK) != 0) {
    const int cause = errno;
    return check.note(
        system_error(cause, fmt::format("{}, but {} cannot be used", found, group)).message,
        fmt::format("chown {} to the node's user; in a container, pass it in", group));
  }
  return check.ok(found);
}

/// Those of one NUMA node, or of the whole machine.
Verdict check_hugepages(const Patient& patient, std::optional<uint64_t> node, bool are_needed) {
  constexpr uint64_t kShardBytes = 32 * kMiB;
  const Check check{"hugepages"};
  const std::string pools = node ? fmt::format("/sys/devices/system/node/node{}/hugepages", *node)
                                 : "/sys/kernel/mm/hugepages";
  uint64_t free_bytes = 0;
  for (const std::string& pool : patient.files.names_in(pools)) {  // Such as hugepages-2048kB.
    const uint64_t page_bytes =
        kKiB * std::strtoull(pool.c_str() + (pool.find('-') + 1), nullptr, 10);
    free_bytes +=
        page_bytes *
        patient.files.number(fmt::format("{}/{}/free_hugepages", pools, pool)).value_or(0);
  }
  const uint64_t wanted = kShardBytes * patient.shard_count();
  const std::string found = fmt::format(
      "{} free{}, and a NIC {} {}", bench::size_text(static_cast<double>(free_bytes)),
      node ? fmt::format(" on NUMA node {}", *node) : "", are_needed ? "needs" : "would need",
      bench::size_text(static_cast<double>(wanted)));
  if (free_bytes >= wanted || !are_needed) {
    return check.ok(found);
  }
  const std::string reserved = pools + "/hugepages-2048kB/nr_hugepages";
  const uint64_t pages =
      patient.files.number(reserved).value_or(0) + (wanted - free_bytes) / (2 * kMiB);
  return check.note(found, fmt::format("`echo {} > {}`", pages, reserved));
}

Verdict check_module() {
  const Check check{"dpdk-module"};
  const Result<PortDriver*> driver = load_dpdk_driver();
  return driver ? check.ok("it loads") : check.failed(Status::kNote, driver.error());
}

}  // namespace

std::vector<Verdict> check_dpdk(const Patient& patient) {
  const std::vector<Nic> nics = usable_nics(patient.files);
  if (nics.empty()) {
    return {check_no_nic(patient.files), check_hugepages(patient, std::nullopt, false)};
  }
  std::vector<Verdict> verdicts;
  std::set<std::optional<uint64_t>> nodes;
  for (const Nic& nic : nics) {
    verdicts.push_back(check_nic(patient.files, nic));
    nodes.insert(nic.numa_node);
  }
  for (const std::optional<uint64_t>& node : nodes) {
    verdicts.push_back(check_hugepages(patient, node, true));
  }
  verdicts.push_back(check_module());
  return verdicts;
}

}  // namespace millrace::doctor
