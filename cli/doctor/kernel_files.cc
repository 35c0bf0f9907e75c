#include "cli/doctor/kernel_files.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/settings/text.h"
#include "core/settings/units.h"

namespace millrace::doctor {

std::string KernelFiles::line(const std::string& path) const {
  std::string text;
  std::getline(std::ifstream(root_ + path), text);
  return std::string(trim(text));
}

std::optional<uint64_t> KernelFiles::number(const std::string& path) const {
  const Result<int64_t> value = parse_integer(line(path));
  return value && *value >= 0 ? std::optional<uint64_t>(*value) : std::nullopt;
}

std::vector<std::string> KernelFiles::names_in(const std::string& directory) const {
  std::vector<std::string> names;
  std::error_code failure;
  for (std::filesystem::directory_iterator entry(root_ + directory, failure), end; entry != end;
       entry.increment(failure)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::string KernelFiles::link_name(const std::string& path) const {
  std::error_code missing;
  return std::filesystem::read_symlink(root_ + path, missing).filename();
}

// A line is "<number>:<controllers>:<path>", with no controllers in version 2.
std::vector<std::string> KernelFiles::cgroups(std::string_view controller) const {
  std::vector<std::string> directories;
  std::ifstream file(root_ + "/proc/self/cgroup");
  for (std::string id, list, path;
       std::getline(file, id, ':') && std::getline(file, list, ':') && std::getline(file, path);) {
    if (!list.empty() && std::ranges::count(split_list(list), controller) == 0) {
      continue;
    }
    directories.push_back("/sys/fs/cgroup/" + list);
    for (const std::string_view name : split_list(path, '/')) {
      directories.push_back(fmt::format("{}/{}", directories.back(), name));
    }
  }
  return directories;
}

std::optional<uint64_t> KernelFiles::cgroup_limit(std::string_view controller,
                                                  std::string_view file) const {
  std::optional<uint64_t> lowest;
  for (const std::string& group : cgroups(controller)) {
    if (const auto limit = number(fmt::format("{}/{}", group, file))) {
      lowest = std::min(*limit, lowest.value_or(*limit));
    }
  }
  return lowest;
}

}  // namespace millrace::doctor
