#pragma once

#include "core/base/metrics.h"
#include "core/io/disk.h"
#include "tests/sim/filesystem.h"
#include "tests/sim/world.h"

namespace millrace::sim {

class SimDisk final : public Disk {
 public:
  SimDisk(Actor& owner, Filesystem& files, Metrics& metrics)
      : owner_(owner), files_(files), metrics_(metrics) {}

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
  /// Announces an operation, and finishes when it is to take effect.
  Task<Result<void>> perform(Operation::Kind kind, const std::string& path);

  Task<Result<void>> remove(std::string path, bool directory);

  Actor& owner_;
  Filesystem& files_;
  Metrics& metrics_;
};

}  // namespace millrace::sim
