#include "tests/support/scratch_directory.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

namespace millrace {

ScratchDirectory::ScratchDirectory() : path_(std::filesystem::absolute("scratch-XXXXXX")) {
  if (mkdtemp(path_.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot make " + path_);
  }
}

ScratchDirectory::~ScratchDirectory() {
  std::filesystem::remove_all(path_);
}

std::string ScratchDirectory::path(std::string_view name) const {
  return std::filesystem::path(path_) / name;
}

}  // namespace millrace
