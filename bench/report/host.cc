#include "bench/report/host.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <fstream>
#include <optional>

namespace millrace::bench {
namespace {

std::optional<std::string> cpu_model() {
  constexpr std::string_view kLabel = "model name\t: ";
  std::ifstream cpus("/proc/cpuinfo");
  for (std::string line; std::getline(cpus, line);) {
    if (line.starts_with(kLabel)) {
      return line.substr(kLabel.size());
    }
  }
  return std::nullopt;
}

}  // namespace

Host describe_host() {
  utsname system{};
  uname(&system);
  return {.name = system.nodename,
          .kernel = system.release,
          .cpu_model = cpu_model().value_or(system.machine),
          .cpu_count = sysconf(_SC_NPROCESSORS_ONLN),
          .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)};
}

}  // namespace millrace::bench
