#include "bench/rig/topic_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "core/io/descriptor.h"
#include "core/settings/units.h"

namespace millrace::bench {

std::vector<PartitionFolder> folders_of(const std::string& topic, const std::string& directory) {
  namespace fs = std::filesystem;
  constexpr int kLevelsMax = 3;
  const std::string prefix = topic + '-';
  std::vector<PartitionFolder> folders;
  std::error_code stop;
  for (fs::recursive_directory_iterator
           entry(directory, fs::directory_options::skip_permission_denied, stop),
       end;
       entry != end; entry.increment(stop)) {
    const std::string name = entry->path().filename();
    const bool is_ours = name.starts_with(prefix);
    if (const auto index = parse_integer(is_ours ? name.substr(prefix.size()) : "")) {
      folders.push_back({{static_cast<int32_t>(*index)}, entry->path()});
    }
    if (is_ours || entry.depth() + 1 == kLevelsMax) {
      entry.disable_recursion_pending();
    }
  }
  return folders;
}

bool evict(const PartitionFolder& folder) {
  std::error_code stop;
  for (std::filesystem::directory_iterator entry(folder.path, stop), end; entry != end;
       entry.increment(stop)) {
    const Descriptor file(::open(entry->path().c_str(), O_RDONLY | O_CLOEXEC));
    if (!file.valid() || ::fdatasync(file.get()) != 0 ||
        ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED) != 0) {
      return false;
    }
  }
  return !stop;
}

}  // namespace millrace::bench
