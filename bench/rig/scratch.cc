#include "bench/rig/scratch.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "core/io/descriptor.h"

namespace millrace::bench {

Result<std::unique_ptr<Scratch>> Scratch::make(const std::vector<std::string>& parents) {
  std::unique_ptr<Scratch> scratch(new Scratch);
  for (const std::string& parent : parents) {
    std::string path = parent + "/millrace-bench-XXXXXX";
    if (mkdtemp(path.data()) == nullptr) {
      Error error = system_error(errno, fmt::format("cannot write in {}", parent));
      error.message += "; choose another --data-dir";
      return error;
    }
    scratch->paths_.push_back(std::move(path));
  }
  return scratch;
}

// The sync keeps the work of freeing the blocks out of the next run.
Scratch::~Scratch() {
  for (const std::filesystem::path path : paths_) {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
    ::fsync(Descriptor(::open(path.parent_path().c_str(), O_RDONLY | O_CLOEXEC)).get());
  }
}

std::string Scratch::list(std::string_view name) const {
  std::string text;
  for (const std::string& path : paths_) {
    text += fmt::format("{}{}/{}", text.empty() ? "" : ",", path, name);
  }
  return text;
}

}  // namespace millrace::bench
