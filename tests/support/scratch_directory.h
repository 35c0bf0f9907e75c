#pragma once

#include <string>
#include <string_view>

namespace millrace {

/// A new directory on a real filesystem, removed with all that it holds when this is destroyed.
/// It is made in the working directory, since /tmp may be a tmpfs that refuses direct I/O.
class ScratchDirectory {
 public:
  ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  /// Absolute.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string path(std::string_view name) const;

 private:
  std::string path_;
};

}  // namespace millrace
