#include "bench/report/host.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>

#include "core/settings/text.h"

namespace millrace::bench {
namespace {

std::optional<std::string> cpu_model(const std::string& root) {
  constexpr std::string_view kLabel = "model name\t: ";
  std::ifstream cpus(root + "/proc/cpuinfo");
  for (std::string line; std::getline(cpus, line);) {
    if (line.starts_with(kLabel)) {
      return line.substr(kLabel.size());
    }
  }
  return std::nullopt;
}

std::string first_line_of(const std::filesystem::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return std::string(trim(line));
}

std::string number_text(dev_t device) {
  return fmt::format("{}:{}", major(device), minor(device));
}

std::filesystem::path sysfs_of(dev_t device, const std::string& root = {}) {
  std::error_code missing;
  return std::filesystem::canonical(root + "/sys/dev/block/" + number_text(device), missing);
}

std::filesystem::path whole_disk_of(const std::filesystem::path& device) {
  return first_line_of(device / "partition").empty() ? device : device.parent_path();
}

std::vector<uint64_t> statistics_of(const std::filesystem::path& device) {
  std::ifstream file(device / "stat");
  return {std::istream_iterator<uint64_t>(file), {}};
}

/// A line has the device third and the mount's options sixth. After a dash come the filesystem, its
/// source and its own options.
void describe_mount(Drive& drive, const std::string& root) {
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    std::istringstream words(line);
    const std::vector<std::string> fields{std::istream_iterator<std::string>(words), {}};
    if (fields.size() >= 10 && fields[2] == number_text(drive.number)) {
      drive.filesystem = fields[fields.size() - 3];
      drive.mount_options = fields[5] + fields.back().substr(std::string_view("rw").size());
    }
  }
}

Drive describe_drive(const std::string& directory, const std::string& root) {
  struct stat status{};
  ::stat(directory.c_str(), &status);
  std::error_code unknown;
  const std::filesystem::space_info space = std::filesystem::space(directory, unknown);
  Drive drive{.directory = directory,
              .number = status.st_dev,
              .capacity_bytes = space.capacity,
              .free_bytes = space.available};
  describe_mount(drive, root);
  const std::filesystem::path device = sysfs_of(drive.number, root);
  if (!device.empty()) {
    const std::filesystem::path disk = whole_disk_of(device);
    drive.device = device.filename();
    drive.model = first_line_of(disk / "device/model");
    drive.write_cache = first_line_of(disk / "queue/write_cache");
    drive.has_fua = first_line_of(disk / "queue/fua") == "1";
  }
  return drive;
}

}  // namespace

Host describe_host(const std::vector<std::string>& data_directories, const std::string& root) {
  std::vector<Drive> drives;
  std::ranges::transform(
      data_directories, std::back_inserter(drives),
      [&](const std::string& directory) { return describe_drive(directory, root); });
  utsname system{};
  uname(&system);
  return {.name = system.nodename,
          .kernel = system.release,
          .cpu_model = cpu_model(root).value_or(system.machine),
          .cpu_count = sysconf(_SC_NPROCESSORS_ONLN),
          .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
          .drives = std::move(drives)};
}

std::optional<Traffic> traffic_of(const Drive& drive) {
  enum Field { kReadSectors = 2, kWrites = 4, kWrittenSectors = 6, kBusyMs = 9, kFlushes = 15 };
  constexpr uint64_t kSectorBytes = 512;
  const std::filesystem::path device = sysfs_of(drive.number);
  if (device.empty()) {
    return std::nullopt;
  }
  const std::vector<uint64_t> fields = statistics_of(device);
  const std::vector<uint64_t> whole = statistics_of(whole_disk_of(device));  // It has the flushes.
  if (std::min(fields.size(), whole.size()) <= kFlushes) {
    return std::nullopt;
  }
  return Traffic{fields[kReadSectors] * kSectorBytes, fields[kWrittenSectors] * kSectorBytes,
                 fields[kWrites], whole[kFlushes], std::chrono::milliseconds(fields[kBusyMs])};
}

}  // namespace millrace::bench
