#include "bench/report/diagnosis.h"

#include <algorithm>
#include <set>

#include "bench/report/summary.h"
#include "bench/report/text.h"

namespace millrace::bench {
namespace {

constexpr double kSaturatedDriveShare = 0.8;
/// A broker's threads leave some of a full CPU to the kernel's own.
constexpr double kSaturatedBrokerShare = 0.85;
constexpr double kUnevenShardRatio = 0.7;

struct DriveTotals {
  double limit_mb_per_s = 0;
  double mb_per_s = 0;
  double busiest_share = 0;  ///< Of its own limit.
  uint64_t written_bytes = 0;
  uint64_t flushes = 0;
};

DriveTotals totals_of(const Usage& usage, bool reads) {
  DriveTotals totals;
  std::set<dev_t> seen;
  for (const DriveUse& use : usage.drives) {
    if (!seen.insert(use.drive.number).second) {
      continue;
    }
    const Traffic traffic = use.traffic.value_or(Traffic{});
    const DeviceLimit limits = use.limit.value_or(DeviceLimit{});
    const double limit = reads ? limits.read_mb_per_s : limits.write_mb_per_s;
    const double rate = static_cast<double>(reads ? traffic.read_bytes : traffic.written_bytes) /
                        1e6 / usage.seconds;
    totals.limit_mb_per_s += limit;
    totals.mb_per_s += rate;
    totals.busiest_share = std::max(totals.busiest_share, limit > 0 ? rate / limit : 0);
    totals.written_bytes += traffic.written_bytes;
    totals.flushes += traffic.flushes;
  }
  return totals;
}

using Finding = std::pair<std::string_view, std::string>;

std::optional<Finding> blame_cpu(const RunReport& run) {
  const Usage& usage = run.usage;
  const Flow& flow = run.main_flow();
  if (run.server_cpu_s_per_gb && usage.server_cpus > 0) {
    const double share =
        *run.server_cpu_s_per_gb * flow.mb_per_s / 1e3 / static_cast<double>(usage.server_cpus);
    if (share > kSaturatedBrokerShare) {
      return Finding{"cpu", fmt::format("the broker's CPUs, {} busy", percent(share))};
    }
  }
  if (usage.shards.empty()) {
    return std::nullopt;
  }
  const auto [idlest, busiest] =
      std::ranges::minmax_element(usage.shards, {}, &ShardUse::cpu_share);
  if (busiest->cpu_share <= kSaturatedBrokerShare) {
    return std::nullopt;
  }
  if (idlest->cpu_share > kUnevenShardRatio * busiest->cpu_share) {
    return Finding{"cpu", fmt::format("the broker's shards, {} busy", percent(busiest->cpu_share))};
  }
  return Finding{"shard", fmt::format("shard {}, {} busy while another is {}", busiest->shard,
                                      percent(busiest->cpu_share), percent(idlest->cpu_share))};
}

Finding blame(const RunReport& run, double drive_share) {
  const Workload& workload = run.workload;
  const bool writes = workload.producers > 0;
  if (writes && workload.is_paced() && run.kept_up) {
    return {"rate", "the rate that was asked for"};
  }
  if (run.generator_cpu_share > kSaturatedCpuShare) {
    return {"generator", fmt::format("the generator, {} busy", percent(run.generator_cpu_share))};
  }
  if (drive_share > kSaturatedDriveShare) {
    return {"drive", fmt::format("the drive's bandwidth, {} used", percent(drive_share))};
  }
  if (std::optional<Finding> cpu = blame_cpu(run)) {
    return std::move(*cpu);
  }
  if (run.usage.shards.empty()) {
    return {"unknown", "not known from outside the broker"};
  }
  if (writes && run.durability == "fsync") {
    const double flushes_per_s =
        static_cast<double>(run.usage.count("flushes")) / run.usage.seconds;
    return {"flush", fmt::format("waiting for {} flushes a second", grouped(flushes_per_s))};
  }
  return {"in-flight", "waiting for replies: more clients would go faster"};
}

}  // namespace

Diagnosis diagnose(const RunReport& run) {
  const Usage& usage = run.usage;
  const bool reads = run.workload.producers == 0;
  const DriveTotals drives = totals_of(usage, reads);
  Diagnosis diagnosis;
  // The kernel charges a buffered write for all of each large page that it touches.
  const bool sees_shards = !usage.shards.empty();
  const uint64_t own_bytes =
      sees_shards ? usage.count("written_bytes") : usage.written_bytes.value_or(0);
  if (!reads && run.produce.records > 0 && own_bytes > 0) {
    diagnosis.write_amplification = static_cast<double>(own_bytes) / run.produce.bytes();
  }
  const uint64_t flushes = sees_shards ? usage.count("flushes") : drives.flushes;
  if (!reads && flushes > 0) {
    const uint64_t written = sees_shards ? own_bytes : drives.written_bytes;
    diagnosis.bytes_per_flush = static_cast<double>(written) / static_cast<double>(flushes);
  }
  if (drives.limit_mb_per_s > 0) {
    diagnosis.device_mb_per_s = drives.limit_mb_per_s;
    diagnosis.device_share = run.main_flow().mb_per_s / drives.limit_mb_per_s;
    if (drives.mb_per_s > 0) {
      diagnosis.device_traffic_share = drives.mb_per_s / drives.limit_mb_per_s;
    }
  }
  const bool sees_drives = drives.mb_per_s > 0;
  std::tie(diagnosis.bottleneck, diagnosis.explanation) = blame(
      run, sees_drives || run.workload.codec != Codec::kNone ? drives.busiest_share
                                                             : diagnosis.device_share.value_or(0));
  return diagnosis;
}

}  // namespace millrace::bench
