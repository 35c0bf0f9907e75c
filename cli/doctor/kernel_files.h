#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace::doctor {

/// Reads /proc, /sys and /dev, under a root that a test may choose. What cannot be read is empty.
class KernelFiles {
 public:
  explicit KernelFiles(std::string root) : root_(std::move(root)) {}

  [[nodiscard]] const std::string& root() const { return root_; }

  /// The first line, trimmed.
  [[nodiscard]] std::string line(const std::string& path) const;

  /// None also for "max" and -1, which stand for no limit.
  [[nodiscard]] std::optional<uint64_t> number(const std::string& path) const;

  /// Sorted.
  [[nodiscard]] std::vector<std::string> names_in(const std::string& directory) const;

  /// The last part of what a symbolic link points to.
  [[nodiscard]] std::string link_name(const std::string& path) const;

  /// The directories of this process's cgroup and of those above it, whose limits all apply: in
  /// version 2, and in version 1 for `controller`.
  [[nodiscard]] std::vector<std::string> cgroups(std::string_view controller) const;

  /// The lowest number in a file of this name among those.
  [[nodiscard]] std::optional<uint64_t> cgroup_limit(std::string_view controller,
                                                     std::string_view file) const;

 private:
  std::string root_;
};

}  // namespace millrace::doctor
