#include "bench/rig/scratch.h"

#include <cstdlib>
#include <filesystem>

namespace millrace::bench {

Result<std::unique_ptr<Scratch>> Scratch::make(const std::string& parent_directory) {
  std::string path = parent_directory + "/millrace-bench-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) {
    Error error = system_error(errno, fmt::format("cannot write in {}", parent_directory));
    error.message += "; choose another --data-dir";
    return error;
  }
  return std::unique_ptr<Scratch>(new Scratch(std::move(path)));
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace millrace::bench
