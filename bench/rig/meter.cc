#include "bench/rig/meter.h"

#include <cstdio>
#include <filesystem>
#include <fstream>

#include "bench/load/cpu_time.h"

namespace millrace::bench {
namespace {

std::map<size_t, Duration> shard_cpu_times(pid_t process) {
  std::map<size_t, Duration> times;
  std::error_code gone;
  for (std::filesystem::directory_iterator thread(fmt::format("/proc/{}/task", process), gone), end;
       thread != end; thread.increment(gone)) {
    std::string name;
    size_t shard = 0;
    int64_t nanoseconds = 0;
    if (std::ifstream(thread->path() / "comm") >> name &&
        std::sscanf(name.c_str(), "shard-%zu", &shard) == 1 &&
        std::ifstream(thread->path() / "schedstat") >> nanoseconds) {
      times[shard] += Duration(nanoseconds);
    }
  }
  return times;
}

std::optional<uint64_t> bytes_written_by(std::span<const pid_t> processes) {
  std::optional<uint64_t> total;
  for (const pid_t process : processes) {
    std::ifstream file(fmt::format("/proc/{}/io", process));
    std::string label;
    uint64_t value = 0;
    while (file >> label >> value && label != "write_bytes:") {
    }
    if (!file) {
      return std::nullopt;
    }
    total = total.value_or(0) + value;
  }
  return total;
}

}  // namespace

Meter::Dials Meter::read() const {
  Dials dials;
  for (std::vector<ShardCounters>& counters : target_.counters()) {
    const pid_t process = target_.processes()[dials.nodes.size()];
    dials.nodes.push_back({std::move(counters), shard_cpu_times(process)});
  }
  dials.time = now();
  for (const DriveUse& use : drives_) {
    dials.traffic.push_back(traffic_of(use.drive));
  }
  dials.written_bytes = bytes_written_by(target_.processes());
  return dials;
}

Usage Meter::usage() const {
  Dials after = read();
  Usage usage{.seconds = seconds(after.time - before_.time), .drives = drives_};
  if (after.written_bytes && before_.written_bytes) {
    usage.written_bytes = *after.written_bytes - *before_.written_bytes;
  }
  for (size_t index = 0; index < drives_.size(); ++index) {
    if (after.traffic[index] && before_.traffic[index]) {
      usage.drives[index].traffic = *after.traffic[index] - *before_.traffic[index];
    }
  }
  for (size_t node = 0; node < after.nodes.size(); ++node) {
    NodeDials first = before_.nodes[node];
    NodeDials& last = after.nodes[node];
    for (size_t shard = 0; shard < std::min(first.counters.size(), last.counters.size()); ++shard) {
      for (auto& [name, value] : last.counters[shard]) {
        value -= first.counters[shard][name];
      }
      const Duration cpu_time = last.cpu_times[shard] - first.cpu_times[shard];
      usage.shards.push_back(
          {node + 1, shard, seconds(cpu_time) / usage.seconds, std::move(last.counters[shard])});
    }
  }
  return usage;
}

}  // namespace millrace::bench
