#pragma once

#include "core/io/disk.h"
#include "core/io/uring/uring_file.h"

namespace millrace {

class UringDisk final : public Disk {
 public:
  explicit UringDisk(const FileServices& services) : services_(services) {}

  Task<Result<std::unique_ptr<File>>> open(std::string path, OpenOptions options) override;
  Task<Result<void>> read_lent(const File& file, uint64_t position, MutableBytes into) override;
  Task<> read_ahead_lent(const File& file, uint64_t position, size_t length) override;
  Task<Result<void>> make_directory(std::string path) override;
  Task<Result<void>> sync_directory(std::string path) override;
  Task<Result<std::vector<DirectoryEntry>>> list(std::string path) override;
  Task<Result<void>> rename(std::string from, std::string to) override;
  Task<Result<void>> remove_file(std::string path) override;
  Task<Result<void>> remove_directory(std::string path) override;
  Task<Result<DiskSpace>> space(std::string path) override;

 private:
  Task<Result<int>> open_descriptor(const std::string& path, int flags);
  Task<Result<void>> unlink(std::string path, int flags);

  FileServices services_;
};

}  // namespace millrace
